"""PyTorch notebooks take turns on a card that is too small for them. They need all of it."""

import json

import pynvml
from harness import GiB

SWAPPABLE = ("--swappable", "--min-residency", 0, "--gpu", 0)
WORDS = GiB // 4


def free_bytes():
    return pynvml.nvmlDeviceGetMemoryInfo(pynvml.nvmlDeviceGetHandleByIndex(0)).free


def parked(machine):
    tenants = json.loads(machine.aliquot("ps", "-o", "json", "--interval", 0.05).stdout)["tenants"]
    print([(tenant["name"], tenant["state"], tenant["parking"]) for tenant in tenants])
    return {tenant["name"] for tenant in tenants if tenant["state"] == "parked"}


def sums(size, steps):
    """What `step` must return, in 32 bits."""
    exact = [(2 * i + 1) * WORDS * (WORDS - 1) // 2 + steps * WORDS for i in range(size // GiB)]
    return [(value + (1 << 31)) % (1 << 32) - (1 << 31) for value in exact]


def test_three_notebooks_that_add_up_to_more_than_the_card_take_turns(machine):
    size = (free_bytes() // 3 // GiB + 1) * GiB
    limit = ("--memory", f"{size // GiB + 3}GiB")
    jobs = {
        name: machine.job(name, "notebook_job.py", run=(*SWAPPABLE, *limit, "--name", name))
        for name in "abc"
    }
    machine.wait_for_jobs()
    for job in jobs.values():
        job.ask("load", size)
    assert parked(machine) == {"a"}
    for name, job in jobs.items():
        assert job.ask("step") == sums(size, 1)
        assert len(parked(machine) - {name}) == 1
    assert jobs["c"].ask("step") == sums(size, 2)


def test_every_kind_of_cell_wakes_a_notebook_and_gives_what_it_gave_before(machine):
    notebook = machine.job("a", "notebook_job.py", run=(*SWAPPABLE, "--name", "a"))
    other = machine.job("b", "driver_job.py", run=(*SWAPPABLE, "--name", "b"))
    stranger = machine.job("stranger", "driver_job.py")
    machine.wait_for_jobs()
    notebook.ask("load", GiB)
    kinds = ["matmul", "convolution", "graph", "copy", "event"]
    expected = [notebook.ask("cell", kind) for kind in kinds]
    notebook.ask("start_thread")
    stranger.ask("allocate", free_bytes() - GiB)
    other.ask("allocate", 3 * GiB // 2)
    assert notebook.ask("leave_the_card_alone") == 7
    for kind, result in zip(kinds, expected, strict=True):
        assert parked(machine) == {"a"}
        assert notebook.ask("cell", kind) == result
        assert parked(machine) == {"b"}
        other.ask("allocate", 1)
    assert parked(machine) == {"a"}
    notebook.finish()
