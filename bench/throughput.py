#!/usr/bin/env python3
"""Training and decoding under a limit that is never reached, as a percentage of the bare card's.

Training and decoding by a CUDA graph keep the card busy, so only a limit of 100 or a borrower's is
never reached. Eager decoding leaves it idle half the time, and is also run under a cap of 90.
The jobs take short turns, forwards and backwards, and each figure is the median over the rounds.
A second bare job shows how far two processes differ anyway.

Needs PyTorch, torchvision, and a card that nothing else uses, with 9 GiB for each job.
"""

import contextlib
import statistics
import sys

from child import Child
from rig import HERE, Card, add_limiters, limiters_of, new_parser, positive

WORKS = ["training", "graph", "eager"]
MEMORY = {"CUDA_DEVICE_MEMORY_LIMIT": "16g"}
LIMITS: dict[str, dict[str, object]] = {
    "limit 100": {"CUDA_DEVICE_SM_LIMIT": 100},
    "borrows from 30": {"CUDA_DEVICE_SM_LIMIT": 30, "GPU_CORE_UTILIZATION_POLICY": "borrow"},
    "cap 90": {"CUDA_DEVICE_SM_LIMIT": 90},
}


def ask(name: str, job: Child, line: str | None = None) -> float:
    if line:
        job.tell(line)
    answer = job.answer()
    if "died" in answer:
        sys.exit(f"throughput {name}: the job ended with status {answer['died']}")
    return answer.get("pace", 0)


def main() -> None:
    parser = new_parser(__doc__)
    add_limiters(parser)
    parser.add_argument("--rounds", type=positive, default=6)
    parser.add_argument("--seconds", type=float, default=0.3, help="of one turn")
    options = parser.parse_args()

    print(Card(), flush=True)
    with limiters_of(options) as limiters, contextlib.ExitStack() as stack:
        environments = {name: limiters["aliquot"].bare() for name in ("bare", "bare again")}
        for limiter, tenants in limiters.items():
            for label, limits in LIMITS.items():
                if limiter == "aliquot" or "borrows" not in label:
                    environments[f"{limiter}, {label}"] = tenants.new({**MEMORY, **limits})
        # Tenants would otherwise be each other's neighbours.
        for index, env in enumerate(environments.values()):
            env["ALIQUOT_RUNTIME_DIR"] += f"/{index}"
        command = [sys.executable, HERE / "throughput_job.py"]
        jobs = {
            name: stack.enter_context(Child(command, env, log=None))
            for name, env in environments.items()
        }
        for name, job in jobs.items():
            ask(name, job)

        for work in WORKS:
            names = [name for name in jobs if work == "eager" or "cap" not in name]
            paces: dict[str, list[float]] = {name: [] for name in names}
            for turn in range(options.rounds):
                for name in names[:: 1 if turn % 2 == 0 else -1]:
                    paces[name].append(ask(name, jobs[name], f"{work} {options.seconds}"))
            bare = statistics.median(paces["bare"] + paces["bare again"])
            for name, each in paces.items():
                print(
                    f"throughput {work:8} {name:24} {statistics.median(each) / bare:6.1%} of "
                    f"{bare:.1f} steps a second ({min(each) / bare:.1%} to {max(each) / bare:.1%})",
                    flush=True,
                )
        for job in jobs.values():
            job.dismiss()


if __name__ == "__main__":
    main()
