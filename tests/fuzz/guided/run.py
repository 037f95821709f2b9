"""Fuzzes each parser in turn. `make fuzz` builds the fuzzer and runs this (docs/testing.md)."""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1]))

from harness.vendors import CASES  # noqa: E402


def write_seeds(fuzzer, corpus):
    subprocess.run([fuzzer, corpus], check=True)
    for word, case in CASES.items():
        pod = case.pod("p")
        review = {"apiVersion": "admission.k8s.io/v1", "request": {"uid": "u", "object": pod}}
        (corpus / "admission" / word).write_text(json.dumps(review))
        (corpus / "manifests" / word).write_text(json.dumps([case.node("n"), pod, case.pod("q")]))


def fuzz(fuzzer, corpus, seconds):
    """Whether it found nothing."""
    name, folder = corpus.name, fuzzer.parent
    options = [f"-max_total_time={seconds}", f"-artifact_prefix={folder}/{name}.", "-timeout=25"]
    options += [f"-dict={HERE}/words.dict", "-max_len=4096"]
    log = folder / f"{name}.log"
    with log.open("w") as output:
        environment = {**os.environ, "ALIQUOT_PARSER": name}
        status = subprocess.call([fuzzer, *options, corpus], env=environment, stderr=output)
    text = log.read_text(errors="replace")
    if status != 0:
        saved = re.search(r"Test unit written to (\S+)", text)
        print(f"{name}: FAILED, see {log}" + (f"; the input is {saved[1]}" if saved else ""))
        return False
    runs, edges = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", text).groups()
    print(f"{name}: {runs} inputs, {edges} edges, nothing found", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fuzzer", type=Path)
    parser.add_argument("seconds", type=int, help="for each parser")
    parser.add_argument("parsers", nargs="*", help="all of them, if none is named")
    arguments = parser.parse_args()
    corpus = arguments.fuzzer.parent / "corpus"
    write_seeds(arguments.fuzzer, corpus)
    known = sorted(path.name for path in corpus.iterdir())
    if arguments.seconds < 1 or set(arguments.parsers) - set(known):
        parser.error(f"give at least 1 second, and any of: {' '.join(known)}")
    names = arguments.parsers or known
    failed = [n for n in names if not fuzz(arguments.fuzzer, corpus / n, arguments.seconds)]
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
