#!/usr/bin/env python3
"""Two ranks on two SIMULATED cards that wait for each other after each step, under one cap.

The figure is the slower rank's work as a part of its share. What is missing went on spinning.
"""

import sys
import time

from rig import HERE, new_parser, positive

sys.path.insert(0, str(HERE.parent / "tests"))

from harness import Machine
from harness.ranks import SLOWER_STEP, coupled_ranks


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--limits", nargs="+", type=positive, default=[20, 50, 80])
    parser.add_argument("--seconds", type=float, default=4)
    options = parser.parse_args()
    print("SIMULATED driver: these figures say nothing about a GPU")
    for limit in options.limits:
        with Machine(real=False) as machine:
            slower = coupled_ranks(machine, limit)
            time.sleep(1)
            first = slower.progress()
            time.sleep(options.seconds)
            last = slower.progress()
        part = (last.steps - first.steps) * SLOWER_STEP / (last.ended - first.ended)
        print(
            f"ranks at a limit of {limit}: {part:.1%} of the card, {part / limit * 100:.0%} of it"
        )


if __name__ == "__main__":
    main()
