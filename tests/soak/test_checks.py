"""Each of the soak's checks fails when its fault is there."""

import random
import struct

import pytest
from cli.control_support import private, succeed
from cli.running import python
from harness import MiB
from harness.damage import overwrite
from soak.audit import Audit
from soak.drift import Drift
from soak.tenants import Population

pytestmark = pytest.mark.sim_only

LEAKS = {
    "resident KiB": "kept.append(b'x' * (2 << 20))",
    "mappings": "kept += [mmap.mmap(-1, 4096) for _ in range(10)]",
    "threads": "threading.Thread(target=threading.Event().wait).start()",
    "descriptors": "os.dup(0)",
}
OBEY = """
import mmap, os, sys, threading
kept = []
for line in sys.stdin:
    exec(line)
    print()
"""


@pytest.fixture
def population(machine):
    return Population(machine, random.Random(1))


@pytest.mark.parametrize("gauge", LEAKS)
def test_a_leak_is_found_and_its_absence_is_not(machine, gauge):
    process = machine.start(python(OBEY))
    drift = Drift()
    for name, line in (("tight", "pass"), ("leaky", LEAKS[gauge])):
        for _ in range(3):
            process.write_line(line)
            assert process.read_line() == ""
            drift.read(name, process.pid)
    assert any(leak.startswith(f"leaky: {gauge}") for leak in drift.leaks())
    assert not any(leak.startswith("tight") for leak in drift.leaks())


def test_a_ledger_that_is_off_is_found(machine, population):
    second_card_of_first_slot = 8192 + 64 + 8
    ledger = private(machine, "steady", "ledger")
    overwrite(ledger, second_card_of_first_slot, struct.pack("<Q", 2 * MiB))
    with pytest.raises(AssertionError, match="the ledger of steady is 2097152 bytes off"):
        Audit(population, timeout=0).books()


def test_card_memory_of_nobody_is_found(machine, population):
    machine.puppet().open()
    with pytest.raises(AssertionError, match="no resident's"):
        Audit(population, timeout=0).books()


def test_a_limit_that_is_passed_is_found(machine, population):
    succeed(machine, "set", "steady", "--memory", "2200MiB")
    with pytest.raises(AssertionError, match="past its limit"):
        population.fill(population.steady)


def test_changed_contents_are_found(population):
    idle = population.idle
    idle.puppet("cuMemcpyHtoD_v2", idle.buffer.address, "hex=" + "00" * 16, 16)
    with pytest.raises(AssertionError) as caught:
        population.settle()
    assert caught.traceback[-1].name == "check"


@pytest.mark.parametrize(
    ("paths", "named"),
    [
        ([".odd"], ".odd"),
        (["steady/.odd"], "steady/.odd"),
        (["idle/board/a", "idle/board/b"], "3 records of idle"),
    ],
    ids=str,
)
def test_files_that_are_left_are_found(machine, population, paths, named):
    for path in paths:
        (machine.runtime / path).touch()
    with pytest.raises(AssertionError, match=f"left in the runtime directory: {named}"):
        Audit(population, timeout=0).files()
