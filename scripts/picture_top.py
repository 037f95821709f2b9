#!/usr/bin/env python3
"""Takes docs/images/top.png: `aliquot top` in tmux, while four tenants use simulated cards."""

import argparse
import contextlib
import html
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from harness import BUILD  # noqa: E402
from harness.browser import Browser  # noqa: E402

ALIQUOT = BUILD.aliquot
SIMULATE = ["--simulate", "2x80GiB"]

# Each tenant's grant, and the memory that its load takes.
TENANTS = {
    "api": ("--gpu 0 --memory 16GiB --compute 20", "9GiB"),
    "train": ("--gpu 0 --memory 48GiB --compute 50 --borrow", "41GiB"),
    "notebook": ("--gpu 1 --memory 8GiB --compute 25", "2GiB"),
    "eval": ("--gpu 1 --memory 24GiB --compute 40", "17GiB"),
}
INTERVAL = 2

COLUMNS, ROWS = 104, 11
BACKGROUND, TEXT = "#15191e", "#d5dae0"
COLOURS = {31: "#ff7b72", 32: "#56d364", 36: "#56c8e8"}


def capture() -> str:
    """The screen, with its escape sequences, once every tenant has been busy for an interval."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as running:
        env = {k: v for k, v in os.environ.items() if k not in ("TMUX", "NO_COLOR")}
        env |= {"ALIQUOT_RUNTIME_DIR": f"{folder}/runtime", "SHELL": "/bin/sh"}
        for name, (grant, memory) in TENANTS.items():
            run = [str(ALIQUOT), "run", *SIMULATE, "--name", name, *grant.split(), "--"]
            load = [str(ALIQUOT), "load", "--memory", memory, "--seconds", "120"]
            tenant = subprocess.Popen([*run, *load], env=env, stdout=subprocess.DEVNULL)
            running.callback(tenant.wait)
            running.callback(tenant.terminate)

        def tmux(*words: object) -> str:
            command = ["tmux", "-f", "/dev/null", "-S", f"{folder}/tmux", *map(str, words)]
            return subprocess.check_output(command, env=env, text=True)

        top = shlex.join([str(ALIQUOT), "top", *SIMULATE, "--interval", str(INTERVAL)])
        tmux("new-session", "-d", "-x", COLUMNS, "-y", ROWS, top)
        running.callback(tmux, "kill-server")
        for _ in range(30):
            time.sleep(INTERVAL)
            screen = tmux("capture-pane", "-p")
            if all(re.search(rf"  {name} .* [1-9]\d% / ", screen) for name in TENANTS):
                time.sleep(2 * INTERVAL)
                return tmux("capture-pane", "-p", "-e", "-N")
    sys.exit(f"the tenants did not all become busy:\n{screen}")


def spans(screen: str) -> Iterator[str]:
    """The screen as HTML."""
    bold, reverse, colour = False, False, TEXT
    for codes, text in re.findall(r"\x1b\[([\d;]*)m|([^\x1b]+)", screen):
        if text:
            front, back = (BACKGROUND, colour) if reverse else (colour, BACKGROUND)
            style = f"color:{front};background:{back};font-weight:{'bold' if bold else 'normal'}"
            yield f'<span style="{style}">{html.escape(text)}</span>'
            continue
        for code in (int(each or 0) for each in codes.split(";")):
            bold = code == 1 or (bold and code not in (0, 22))
            reverse = code == 7 or (reverse and code not in (0, 27))
            colour = TEXT if code in (0, 39) else COLOURS.get(code, colour)


def photograph(screen: str) -> bytes:
    page = (
        f'<body style="margin:0;background:{BACKGROUND}"><pre style="float:left;margin:0;'
        f'padding:14px;font:14px/19px monospace">{"".join(spans(screen))}</pre>'
    )
    with Browser() as browser:
        browser.open(f"data:text/html;charset=utf-8,{quote(page)}")
        browser.wait_for("pre")
        ((width, height),) = browser.each("pre", "[e.offsetWidth, e.offsetHeight]")
        browser.resize(width + 1, height, scale=1.5)
        return bytes(browser.screenshot())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", nargs="?", type=Path, default=ROOT / "docs/images/top.png")
    output = parser.parse_args().output
    if not ALIQUOT.exists():
        sys.exit(f"there is no {ALIQUOT} (`make build` builds it)")
    output.write_bytes(photograph(capture()))


if __name__ == "__main__":
    main()
