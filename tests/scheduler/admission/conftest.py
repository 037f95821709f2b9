import pytest
from scheduler.admission.webhook import Webhook


@pytest.fixture(scope="module")
def webhook(api_server):
    """With the default settings."""
    with Webhook(api_server) as webhook:
        yield webhook
