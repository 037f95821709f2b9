"""The tenants of a soak, and what happens to them."""

import collections
import contextlib
import itertools
import os
import signal
import time
from types import SimpleNamespace

from cli.control_support import Buffer, succeed, tenants
from cli.running import state
from harness import OUT_OF_MEMORY, Failed, MiB, wait_until
from parking.support import kill_warden, shrink_card

# With two visitors there is room for only one of the two swappable residents.
ROOM = 7552 * MiB
VISITORS, VISITOR_GRANT = 2, 1536 * MiB
# `set` takes up to this much off a grant, which still leaves room for a second context.
SHRINK = 256 * MiB
PIECE = 64 * MiB
ENDINGS = ["exit", "close", "terminate", "kill", "kill-at-work", "kill-paused", "kill-swapped"]


class Tenant:
    """One process with memory of known contents. Without `flags` it has HAMi's variables."""

    def __init__(self, machine, name, grant, size, flags=None):
        self.name, self.grant, self.limit = name, grant, grant
        self.controllable = flags is not None
        self.swappable = self.controllable and "--swappable" in flags
        if self.controllable:
            flags = ["--wait", "--name", name, "--gpu", 0, "--memory", grant >> 20, *flags]
            self.puppet = machine.puppet(under=machine.aliquot_run(*flags))
        else:
            self.puppet = machine.puppet(machine.tenant(memory=grant, compute=10))
        self.pid = self.puppet.pid
        patiently(self.puppet.open)
        self.buffer = patiently(lambda: Buffer(self.puppet, size))
        self.stream = self.puppet.stream()
        self.loop = None

    def work(self, seed):
        """The command that allocates and frees in every way, and launches."""
        launch = self.puppet.work(0.002, self.stream)
        return f"churn {seed} 12 {8 * MiB} ; {launch} ; cuStreamSynchronize {self.stream}"


def patiently(take):
    """A neighbour with managed memory cannot be parked, so for a moment there may be no room."""

    def attempt():
        try:
            return take()
        except Failed as failure:
            if failure.status != OUT_OF_MEMORY:
                raise
            return None

    return wait_until(attempt, "memory that is within the grant")


class Population:
    """Three residents that stay to the end, and visitors. Each method in STEPS is one event."""

    STEPS = {
        "arrive": 6,
        "leave": 5,
        "work": 6,
        "fork": 3,
        "resize": 3,
        "fill": 3,
        "pause": 2,
        "swap": 2,
        "crowd_out": 1,
        "kill_warden": 1,
    }

    def __init__(self, machine, chance):
        self.machine, self.chance = machine, chance
        self.counts = collections.Counter()
        self.longest = collections.defaultdict(float)
        self._numbers = itertools.count()
        shrink_card(machine, ROOM)
        self.held_by_strangers = machine.used()
        swappable = ["--swappable", "--min-residency", 0]
        self.steady = Tenant(machine, "steady", 2048 * MiB, 256 * MiB, ["--compute", 30])
        self.busy = Tenant(machine, "busy", 2304 * MiB, 768 * MiB, [*swappable, "--compute", 20])
        self.idle = Tenant(machine, "idle", 2304 * MiB, 768 * MiB, swappable)
        self.residents = [self.steady, self.busy, self.idle]
        self.visitors = []

    def do(self, step):
        began = time.monotonic()
        getattr(self, step)()
        self.longest[step] = max(self.longest[step], time.monotonic() - began)
        self.counts[step] += 1

    def do_any(self):
        self.do(*self.chance.choices(list(self.STEPS), list(self.STEPS.values())))

    def start_background_work(self):
        for tenant in (self.steady, self.busy):
            tenant.loop = tenant.puppet.loop(tenant.work(self._seed()), pause=0.1)

    def settle(self):
        """Leaves only the residents, all on the card and at rest."""
        while self.visitors:
            self.do("leave")
        for tenant in self.residents:
            if tenant.loop:
                self.counts["rounds of background work"] += tenant.loop.advance().progress().steps
                tenant.loop.stop()
                tenant.loop = None
            tenant.buffer.check()

    def parkings(self):
        """Those of the resident whose warden is never killed."""
        return tenants(self.machine)[self.idle.name]["parking"]["parkings"]

    # The steps

    def arrive(self):
        if len(self.visitors) == VISITORS:
            self.do("leave")
        flags = self.chance.choice(
            [None, [], ["--compute", 10, "--borrow"], ["--swappable", "--min-residency", 0]]
        )
        self._admit(VISITOR_GRANT, flags)

    def leave(self):
        if not self.visitors:
            self.do("arrive")
        visitor = self.visitors.pop(self.chance.randrange(len(self.visitors)))
        visitor.buffer.check()
        ending = self.chance.choice(ENDINGS if visitor.controllable else ENDINGS[:-2])
        process = visitor.puppet.process
        if ending == "exit":
            visitor.puppet.send("exit")
            assert process.wait() == 0, process.stderr
        elif ending == "close":
            assert process.finish().returncode == 0, process.stderr
        elif ending == "terminate":
            process.signal(signal.SIGTERM)
            assert process.wait() == -signal.SIGTERM, process.stderr
        elif ending == "kill-at-work":
            visitor.puppet.loop(visitor.work(self._seed())).advance()
        elif ending == "kill-paused":
            succeed(self.machine, "pause", visitor.name)
        elif ending == "kill-swapped":
            self._insist("pause", visitor.name, "--swap")
        process.kill()
        self.counts["killed"] += ending.startswith("kill")
        wait_until(lambda: self.held(visitor.pid) == 0, f"the memory of {visitor.name} to go")

    def work(self):
        tenant = self._anyone()
        assert tenant.puppet("threads 2", tenant.work(self._seed())) == [0, 0]
        tenant.buffer.check()

    def fork(self):
        """The child starts afresh, takes its part of the tenant's memory, and ends."""
        tenant = self._anyone()
        with contextlib.ExitStack() as pipes:
            place = SimpleNamespace(folder=self.machine.folder, on_close=pipes.callback)
            child = tenant.puppet.fork(place)
            pid = child("exec")
            patiently(child.open)
            patiently(lambda: Buffer(child, 16 * MiB)).check()
            if self.chance.random() < 0.5:
                os.kill(pid, signal.SIGKILL)
            else:
                child.send("exit")
            wait_until(lambda: state(pid) is None and self.held(pid) == 0, "the child to end")
        tenant.buffer.check()

    def resize(self):
        tenant = self._anyone(controllable=True)
        tenant.limit = tenant.grant - self.chance.randrange(0, SHRINK + 1, 2 * MiB)
        flags = ["--memory", tenant.limit >> 20, "--priority", self.chance.randrange(1, 3)]
        if tenant is self.steady:
            flags += ["--compute", self.chance.randrange(10, 41)]
            flags += ["--policy", self.chance.choice(["force", "borrow"])]
        self._insist("set", tenant.name, *flags)
        assert tenant.puppet.total() == tenant.limit

    def fill(self, tenant=None):
        """Takes all that it can get, which is its limit and no more."""
        tenant = tenant or self._anyone()
        pieces = []
        # A swappable tenant gets only what the others' grants leave.
        least = 0 if tenant.swappable else tenant.limit - 3 * PIECE

        def take_the_rest():
            while (reply := tenant.puppet.ask("cuMemAlloc_v2 ?", PIECE)).status == 0:
                pieces.append(reply.out[0])
                held = self.held(tenant.pid)
                assert held <= tenant.limit + self.tolerance, (
                    f"{tenant.name} holds {held >> 20} MiB, past its limit of {tenant.limit >> 20}"
                )
            assert reply.status == OUT_OF_MEMORY
            return self.held(tenant.pid) >= least

        wait_until(take_the_rest, f"{tenant.name} to get all of its grant")
        for address in pieces:
            tenant.puppet("cuMemFree_v2", address)

    def pause(self, *flags):
        tenant = self._anyone(controllable=True)
        launch = tenant.puppet.launch("nothing")
        self._insist("pause", tenant.name, *flags)
        if flags:
            assert self.held(tenant.pid) == 0, f"{tenant.name} is swapped, yet on the card"
        tenant.puppet.send(launch)
        assert not tenant.puppet.has_reply(0.02), f"{tenant.name} launches while it is paused"
        self._insist("resume", tenant.name)
        assert tenant.puppet.receive().status == 0
        tenant.buffer.check()

    def swap(self):
        self.pause("--swap")

    def crowd_out(self):
        """A large grant makes the swappable residents take turns."""
        while self.visitors:
            self.do("leave")
        large = self._admit(VISITORS * VISITOR_GRANT + SHRINK, [])
        self.fill(large)
        for tenant in (self.idle, self.busy, self.idle):
            tenant.puppet("cuMemFree_v2", patiently(lambda t=tenant: t.puppet.alloc(PIECE)))
            tenant.buffer.check()
        self.do("leave")

    def kill_warden(self):
        kill_warden(self.machine, self.busy.name)

    # Their means

    @property
    def tolerance(self):
        """What a real driver takes unseen, for streams and lazily loaded code."""
        return 16 * MiB if self.machine.real else 0

    def held(self, pid):
        return self.machine.processes().get(pid, 0)

    def _admit(self, grant, flags):
        name = f"visitor-{next(self._numbers)}"
        self.visitors.append(Tenant(self.machine, name, grant, PIECE, flags))
        return self.visitors[-1]

    def _anyone(self, controllable=False):
        everyone = self.residents + self.visitors
        return self.chance.choice([t for t in everyone if t.controllable or not controllable])

    def _seed(self):
        return self.chance.randrange(1 << 32)

    def _insist(self, *arguments):
        """Managed memory in a round of work forbids a swap, and a neighbour may have the room."""

        def attempt():
            result = self.machine.aliquot(*arguments)
            assert result.returncode in (0, 1), result
            if result.returncode != 0:
                self.counts["commands refused and repeated"] += 1
                print(*arguments, result.stderr, end="")
            return result.returncode == 0

        wait_until(attempt, f"`aliquot {' '.join(map(str, arguments))}` to succeed")
