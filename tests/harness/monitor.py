"""aliquot-agent as a machine's monitor, and what it serves."""

import http.client
import json
import re
import time

from harness.process import TIMEOUT, wait_until

NODE = "gpu-1"

_SERIES = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


class Scrape:
    """`series` is {(name, frozenset of labels): value}."""

    def __init__(self, text):
        self.text = text
        self.at = time.monotonic()
        self.series = {}
        for line in text.removesuffix("\n").split("\n"):
            if line.startswith("#"):
                continue
            name, labels, value = _SERIES.fullmatch(line).groups()
            pairs = _LABEL.findall(labels or "")
            key = name, frozenset((k, json.loads(f'"{v}"', strict=False)) for k, v in pairs)
            assert key not in self.series, f"twice: {line}"
            self.series[key] = float(value)

    def find(self, name=None, **labels):
        """[(labels, value)] of the series that have at least these labels."""
        return [
            (dict(own), value)
            for (own_name, own), value in self.series.items()
            if name in (None, own_name) and own >= labels.items()
        ]

    def __call__(self, name, **labels):
        """The value of the one such series, or None if there is none."""
        found = self.find(name, **labels)
        assert len(found) <= 1, found
        return found[0][1] if found else None


class Monitor:
    def __init__(self, machine, *options, window=0.2, broker=None):
        self.process = machine.start(
            [
                machine.build.agent,
                *(["--broker-socket", broker] if broker else ["--no-broker"]),
                *("--metrics-bind-address", "127.0.0.1:0", "--usage-window", window),
                *("--node-name", NODE, "--runtime-dir", machine.runtime, *options),
            ]
        )
        self.port = int(self.logs(r"metrics are served on port (\d+)")[1])

    def logs(self, pattern):
        def find():
            assert self.process.poll() is None, self.process.stderr
            return re.search(pattern, self.process.stderr)

        return wait_until(find, pattern)

    def get(self, path):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            assert response.status == 200
            return response.read().decode()
        finally:
            connection.close()

    def scrape(self):
        return Scrape(self.get("/metrics"))

    def usage(self):
        return json.loads(self.get("/usage"))

    def until(self, condition):
        """The first scrape for which condition(scrape) holds."""
        last = None

        def look():
            nonlocal last
            last = self.scrape()
            return condition(last)

        try:
            wait_until(look, "the metrics to change")
        except AssertionError:
            print(last and re.sub(r"(?m)^#.*\n", "", last.text))
            raise
        return last

    def shows(self, name, value, **labels):
        """The first scrape in which the series has that value. None waits for it to go."""
        return self.until(lambda scrape: scrape(name, **labels) == value)

    def ready(self):
        self.shows("aliquot_driver_up", 1)
        return self
