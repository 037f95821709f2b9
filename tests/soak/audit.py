"""What must hold whenever only the residents are left, and at rest."""

import os

from cli.control_support import leftovers, private, succeed, tenants
from cli.running import parent
from harness import CONTEXT_MARGIN, TIMEOUT, wait_until
from harness.files import ledger_total
from parking.support import warden_of


def eventually(find_faults, timeout):
    """Keepers tidy up, and samplers reconcile, a little after the event."""
    try:
        wait_until(lambda: not find_faults(), timeout=timeout)
    except AssertionError:
        faults = find_faults()
        assert not faults, "; ".join(faults)


class Audit:
    def __init__(self, population, monitor=None, timeout=TIMEOUT):
        self._population, self._monitor, self._timeout = population, monitor, timeout
        self._machine = population.machine
        self.largest_gap = 0

    def books(self):
        """The ledgers, `ps` and the monitor all say what the card holds."""
        eventually(self._wrong_books, self._timeout)

    def files(self):
        """Nothing is left of those who have gone."""
        # The folder of a tenant that had no keeper is removed by the next tenant.
        succeed(self._machine, "run", "--memory", "16MiB", "--", "true")
        eventually(self._stray_files, self._timeout)

    def long_lived(self):
        """{name: PID}"""
        found = {}
        for tenant in self._population.residents:
            found[f"program of {tenant.name}"] = tenant.pid
        steady, busy, idle = self._population.residents
        found["run"] = steady.puppet.process.pid
        found["keeper"] = parent(steady.pid)
        found["warden"] = warden_of(self._machine, idle.name)
        found["restarter of wardens"] = parent(warden_of(self._machine, busy.name))
        if self._monitor:
            found["agent"] = self._monitor.process.pid
        return found

    def _wrong_books(self):
        population, machine = self._population, self._machine
        for tenant in population.residents:
            tenant.buffer.check()
            # Takes back what the dead still have in the ledger.
            assert not tenant.puppet.can_alloc(tenant.limit)
        listed = tenants(machine)
        scrape = self._monitor and self._monitor.scrape()
        gaps, total = {}, 0
        for tenant in population.residents:
            name, held = tenant.name, population.held(tenant.pid)
            total += held
            gaps[f"the ledger of {name}"] = ledger_total(private(machine, name, "ledger")) - held
            gaps[f"ps for {name}"] = listed[name]["cards"][0]["memory_used_bytes"] - held
            if scrape:
                kinds = scrape.find("aliquot_tenant_memory_bytes", container=name)
                gaps[f"the monitor for {name}"] = int(sum(value for _, value in kinds)) - held
        faults = [
            f"{what} is {gap} bytes off the card's figure"
            for what, gap in gaps.items()
            if abs(gap) > population.tolerance
        ]
        rest = machine.used() - population.held_by_strangers - total
        if rest > len(population.residents) * CONTEXT_MARGIN + population.tolerance:
            faults.append(f"the card holds {rest} bytes that are no resident's")
        if scrape and len(scrape.find("aliquot_tenant_info")) != len(population.residents):
            faults.append("the monitor lists tenants that have gone")
        if not faults:
            self.largest_gap = max(self.largest_gap, *map(abs, gaps.values()))
        return faults

    def _stray_files(self):
        runtime = self._machine.runtime
        names = {tenant.name for tenant in self._population.residents}
        strays = [name for name in os.listdir(runtime) if name not in names]
        for name in names:
            strays += leftovers(self._machine, name)
            # A dead process's record stays until the next one joins.
            if len(records := os.listdir(runtime / name / "board")) > 2:
                strays.append(f"{len(records)} records of {name}")
        return [f"left in the runtime directory: {stray}" for stray in strays]
