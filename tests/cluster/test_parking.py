"""Swappable pods take turns on one card of 24576 MiB, as seen from inside them."""

import pytest
from cli.control_support import Buffer
from cluster.rig.manifests import container, pod
from harness import GiB, wait_until

pytestmark = pytest.mark.usefixtures("release")

SWAPPABLE = {"aliquot.io/swappable": "true"}


def start(space, name, memory, annotations, host_memory=None):
    main = container(memory=memory)
    if host_memory:
        main["resources"] |= {"requests": {"memory": "16Mi"}}
        main["resources"]["limits"]["memory"] = host_memory
    return space.create(pod(name, main, annotations=annotations))


def is_parked(tenant):
    return "x-parked yes" in tenant.shell("cat /etc/aliquot/grant")


def test_pods_that_overbook_a_card_take_turns_and_leave_others_their_grants(
    cluster, release, space
):
    first = start(space, "first", 12288, SWAPPABLE).wait_running()
    beside = {"nvidia.com/use-gpuuuid": first.cards()[0]}
    second, third = (start(space, name, 12288, SWAPPABLE | beside) for name in ("second", "third"))
    tenants = [first, second.wait_running(), third.wait_running()]
    buffers = [Buffer(tenant.puppet().open(), 8 * GiB) for tenant in tenants]
    assert [is_parked(tenant) for tenant in tenants] == [True, False, False]

    # The agent takes its wardens with it, and the next ones find the tenants as they were.
    cluster.kill_container(release.agent(first.node), "agent")
    buffers[0].check()
    assert not is_parked(first) and sum(map(is_parked, tenants)) == 1
    release.wait_ready()

    owner = start(space, "owner", 12288, beside).wait_running()
    wait_until(lambda: sum(map(is_parked, tenants)) == 2, "the owner's grant to be cleared")
    for buffer in buffers:
        buffer.check()
    owned = Buffer(owner.puppet().open(), 11 * GiB)
    buffers[0].check()
    owned.check()
    assert "CardMemoryKeptForSwappable" in start(space, "late", 1024, beside).wait_unschedulable()


def test_a_pod_without_the_host_memory_is_not_parked_and_its_room_is_not_given_away(cluster, space):
    tight = start(space, "tight", 12288, SWAPPABLE, host_memory="1Gi").wait_running()
    beside = {"nvidia.com/use-gpuuuid": tight.cards()[0]}
    other = start(space, "other", 16384, SWAPPABLE | beside).wait_running()
    buffer = Buffer(tight.puppet().open(), 10 * GiB)
    assert not other.puppet().open().can_alloc(15 * GiB)
    buffer.check()
    assert not is_parked(tight) and not tight.restarts

    def agent_state():
        node = cluster.get(f"/api/v1/nodes/{tight.node}")
        return node["metadata"]["annotations"]["aliquot.io/agent"]

    wait_until(lambda: "pinnedMiB" in agent_state(), "the scheduler to be told")
