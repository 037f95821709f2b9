"""What the chart makes of the values that concern MIG."""

import pytest
import yaml
from deploy.chart import render

NODES = "devicePlugin.nodeConfiguration.config"


@pytest.mark.parametrize(
    ("values", "allowed"),
    [
        ({NODES: '{"nodeconfig": [{"name": "a", "migstrategy": "none"}]}'}, False),
        ({NODES: '{"nodeconfig": [{"name": "a", "operatingmode": "mig"}]}'}, True),
        ({"devicePlugin.migStrategy": "mixed"}, True),
    ],
)
def test_the_agent_asks_for_the_right_to_administer_mig_only_where_it_is_used(values, allowed):
    names = [each["name"] for each in render(values).container("agent")["env"]]
    assert ("NVIDIA_MIG_CONFIG_DEVICES" in names) == allowed
    assert "NVIDIA_MIG_MONITOR_DEVICES" in names


def test_the_allowlist_reaches_the_agent():
    rules = [{"models": ["A100"], "profiles": ["1g.5gb"]}]
    rendering = render({"simulate": "2xH100", "devices.nvidia.migProfileAllowlist": rules})
    config = yaml.safe_load(rendering.file("device-config.yaml"))
    assert config["nvidia"]["migProfileAllowlist"] == rules
