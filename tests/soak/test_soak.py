"""Tenants come, go and are moved about for a long time, and nothing drifts (docs/testing.md)."""

import itertools
import os
import random
import time

from harness import BUILD
from harness.monitor import Monitor
from soak.audit import Audit
from soak.drift import SLACK, Drift
from soak.tenants import Population

SEED = int(os.environ.get("ALIQUOT_SOAK_SEED") or 1)
LEAST_AUDITS, LONGEST_ROUND, LEAST_STEPS = 6, 30, 3


def slack():
    if BUILD.sanitizers:  # They keep freed memory, and map their own.
        return {gauge: SLACK[gauge] for gauge in ("threads", "descriptors")}
    return SLACK


def test_nothing_drifts(machine, capsys):
    seconds = float(os.environ.get("ALIQUOT_SOAK_SECONDS") or (180 if machine.real else 3))
    began = time.monotonic()
    population = Population(machine, random.Random(SEED))
    monitor = None if machine.real else Monitor(machine).ready()
    audit, drift = Audit(population, monitor), Drift(slack())
    audits = max(LEAST_AUDITS, round(seconds / LONGEST_ROUND))
    rest = 0 if machine.real else min(seconds / 1000, 0.2)
    try:
        for number in range(1, audits + 1):
            population.start_background_work()
            if number == 1:
                for step in population.STEPS:
                    population.do(step)
            for count in itertools.count():
                if count >= LEAST_STEPS and time.monotonic() > began + seconds * number / audits:
                    break
                population.do_any()
                machine.forget_ended()
                if monitor:
                    monitor.scrape()
                time.sleep(rest)
            population.settle()
            audit.files()
            audit.books()
            population.counts["audits"] += 1
            for name, pid in audit.long_lived().items():
                drift.read(name, pid)
        population.counts["parkings of idle"] = population.parkings()
    finally:
        with capsys.disabled():
            card = "a real card" if machine.real else "the simulated driver"
            print(f"\n\nSoak of {time.monotonic() - began:.0f} s on {card}, seed {SEED}")
            print(", ".join(f"{what} {count}" for what, count in sorted(population.counts.items())))
            print("Longest:", ", ".join(f"{k} {v:.1f} s" for k, v in population.longest.items()))
            print(f"Largest gap between the books and the card: {audit.largest_gap} bytes")
            print(drift.table())
    assert not drift.leaks()
    assert population.counts["parkings of idle"] > 0
