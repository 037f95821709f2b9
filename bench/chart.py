#!/usr/bin/env python3
"""Draws the results of shares.py for tenants that were alone on the card. Needs matplotlib."""

import json
from pathlib import Path

from matplotlib import pyplot, rcParams
from rig import new_parser

MARKERS = {5: "o", 100: "s", 2000: "D", 50_000: "^"}


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="as kept by shares.py --json")
    parser.add_argument("--peer-name", default="The peer")
    parser.add_argument("-o", "--output", type=Path, required=True)
    options = parser.parse_args()
    runs = [json.loads(path.read_text()) for path in options.results]
    alone = [case for run in runs for case in run["results"] if case["tenants"] == 1]
    titles = {"aliquot": "Aliquot", "peer": options.peer_name}
    limiters = [name for name in titles if any(case["limiter"] == name for case in alone)]

    rcParams["axes.spines.top"] = rcParams["axes.spines.right"] = False
    figure, panels = pyplot.subplots(
        1, len(limiters), figsize=(4 * len(limiters), 3.8), sharey=True, squeeze=False
    )
    lengths = sorted({case["microseconds"] for case in alone})
    for limiter, panel in zip(limiters, panels[0], strict=True):
        panel.plot([0, 100], [0, 100], color="0.75", linewidth=1, label="exact")
        for index, length in enumerate(lengths):
            cases = [c for c in alone if (c["limiter"], c["microseconds"]) == (limiter, length)]
            panel.plot(
                [case["limit"] for case in cases],
                [case["got"] for case in cases],
                MARKERS.get(length, "x"),
                color=f"C{index}",
                fillstyle="none",
                label=f"{length} µs kernels" if length < 1000 else f"{length / 1000:g} ms kernels",
            )
        panel.set(title=titles[limiter], xlabel="Compute limit (%)", xlim=(0, 100), ylim=(0, 104))
    panels[0][0].set_ylabel("Work done (% of the bare card's)")
    panels[0][0].legend(frameon=False)
    figure.suptitle(runs[0]["card"], fontsize=9, color="0.4")
    figure.tight_layout()
    figure.savefig(options.output, dpi=110)


if __name__ == "__main__":
    main()
