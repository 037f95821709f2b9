"""What the webhook says of a pod that may be parked."""

import pytest
from harness.bookings import container
from scheduler.admission.webhook import Webhook, pod

WISH = {"aliquot.io/swappable": "true"}
LOOSE = {"CUDA_DISABLE_CONTROL": "true"}


@pytest.mark.parametrize(
    ("annotations", "message"),
    [
        ({"aliquot.io/swappable": "True"}, 'aliquot.io/swappable: "True" must be "true" or'),
        (WISH | {"nvidia.com/vgpu-mode": "mig"}, "only tenants of hami-core cards can be parked"),
        ({"aliquot.io/booked-swappable": "true"}, "only the scheduler writes this"),
    ],
)
def test_what_cannot_be_meant_is_refused(webhook, annotations, message):
    assert message in webhook.refusal(container(gpumem=1024), annotations=annotations)


@pytest.mark.parametrize(("limit", "warned"), [(None, False), ("2Gi", False), ("2047Mi", True)])
def test_a_memory_limit_below_the_card_memory_gets_a_warning(webhook, limit, warned):
    main = container(gpu=2, gpumem=1024)
    main["resources"]["limits"] |= {"memory": limit} if limit else {}
    warning = (
        "limits.memory in container main: "
        "2047 MiB cannot hold its 2048 MiB of card memory, so it may not be parked"
    )
    response = webhook.response(pod(main, annotations=WISH))
    assert (response["allowed"], response.get("warnings", [])) == (True, [warning] * warned)
    assert not webhook.response(pod(main)).get("warnings")


def test_a_pod_without_limits_is_never_swappable(api_server):
    with Webhook(api_server, "--allow-disable-control", "--unenforced-namespaces=free") as webhook:
        loose = container(gpumem=1024, env=LOOSE)
        assert webhook.refusal(loose) is None
        assert "must keep its limits" in webhook.refusal(loose, annotations=WISH)
        (warning,) = webhook.response(pod(loose, annotations=WISH), namespace="free")["warnings"]
        assert "has no effect in a namespace whose pods run without limits" in warning
