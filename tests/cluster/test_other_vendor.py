"""Another vendor's device plugin, beside the agent on one node."""

from cluster.rig import dcu
from cluster.rig.cluster import NODES
from cluster.rig.manifests import container, pod


def dcu_pod(name, memory):
    limits = {dcu.RESOURCE: 1, "hygon.com/dcumem": memory, "hygon.com/dcucores": 20}
    return pod(name, container(cards=0, resources={"limits": limits}))


def test_its_plugin_serves_each_pod_of_a_burst_its_own_slice(cluster, release, space):
    with dcu.DcuPlugin(cluster, NODES[0]) as plugin:
        plugin.answer_handshake()
        sizes = (4000, 5000, 6000)
        pods = space.create_at_once([dcu_pod(f"job-{size}", size) for size in sizes])
        for each, size in zip(pods, sizes, strict=True):
            each.wait_running()
            assert each.shell(f"echo ${dcu.GIVEN}") == f"DCU-0,DCU,{size},20:;"
        assert plugin.note(dcu.LOCK) is None

        late = space.create(dcu_pod("late", 2000))
        assert "CardInsufficientMemory" in late.wait_unschedulable()
        pods[0].delete()
        late.wait_running()
        plugin.answer_handshake()
