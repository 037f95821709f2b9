"""`aliquot plan` books swappable pods as the scheduler does."""

import json

import pytest
from cli.test_plan import node, plan, pod, run

SWAPPABLE = {"annotations": {"aliquot.io/swappable": "true"}}
NOTEBOOKS = [pod(f"n{number}", 4096, SWAPPABLE) for number in range(7)]


@pytest.mark.parametrize(("options", "placed"), [([], 6), (["--swap-factor", "1.5"], 3)])
def test_they_book_a_multiple_of_what_the_others_leave(options, placed):
    pods = plan([node("a"), pod("fixed", 2048), *NOTEBOOKS], *options)
    assert pods[f"n{placed - 1}"]["containers"][0]["cards"][0]["swappable"]
    assert pods[f"n{placed}"]["reason"] == "1/1 CardSwapFactorExceeded (a)"


def test_such_a_card_is_not_called_overbooked():
    text = run([node("a"), *NOTEBOOKS]).stdout
    assert "NVIDIA A10  28672 MiB swappable\n" in text
    assert "default/n0  swappable\n" in text


def test_what_the_agent_says_of_a_card_counts():
    state = {
        "version": 1,
        "state": "serving",
        "pinnedMiB": {"a0": 8192},
        "unmanagedMiB": {"a0": 48},
    }
    served = node("a", annotations={"aliquot.io/agent": json.dumps(state)})
    pods = plan([served, *NOTEBOOKS[:2], pod("large", 2001), pod("small", 2000)])
    assert (pods["large"]["reason"], pods["small"]["node"]) == ("1/1 CardMemoryPinned (a)", "a")


def test_a_bad_factor_is_named():
    assert "--swap-factor takes a number from 1 to 100" in run([], "--swap-factor", "0").stderr
