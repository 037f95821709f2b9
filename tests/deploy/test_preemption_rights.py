"""The scheduler may evict only where it is to preempt."""

import pytest
from deploy.chart import render


@pytest.mark.parametrize("on", [True, False])
def test_the_right_to_evict_comes_and_goes_with_the_flag(on):
    rendering = render({"scheduler.preemption": on})
    rules = rendering.one("ClusterRole", "aliquot-scheduler")["rules"]
    resources = {resource for rule in rules for resource in rule["resources"]}
    assert ("pods/eviction" in resources, "poddisruptionbudgets" in resources) == (on, on)
    assert f"--preemption={str(on).lower()}" in rendering.text
