"""Headless Chromium, driven through the DevTools protocol on a pair of pipes."""

import base64
import json
import os
import tempfile

from harness.process import Process, wait_until

# Starting takes long on a loaded machine.
TIMEOUT = 120

# Chromium reads descriptor 3 and writes 4, and ends each message with a NUL. We use lines.
LAUNCH = r"""exec chromium "$@" 3< <(stdbuf -o0 tr '\n' '\0') 4> >(stdbuf -o0 tr '\0' '\n') >&2"""

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),  # Its sandbox refuses root.
    "--no-first-run",
    "--no-proxy-server",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--hide-scrollbars",
    "--disable-lcd-text",
]


class Browser:
    """One tab. `requests` has each URL that it asked for, and `errors` all that its console got."""

    def __init__(self):
        self.requests, self.errors = [], []
        self._profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._count, self._session = 0, {}
        command = ["bash", "-c", LAUNCH, "bash", *FLAGS]
        self._process = Process(
            [*command, f"--user-data-dir={self._profile.name}"],
            {"PATH": os.environ["PATH"], "HOME": self._profile.name},
        )

    def __enter__(self):
        try:
            target = self.call("Target.createTarget", url="about:blank")
            self._session = self.call("Target.attachToTarget", flatten=True, **target)
            for domain in ("Log", "Network", "Runtime"):
                self.call(f"{domain}.enable")
            self.resize(1280, 800)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._profile.cleanup()

    def call(self, method, **params):
        self._count += 1
        message = {"id": self._count, "method": method, "params": params, **self._session}
        self._process.write_line(json.dumps(message))
        while (answer := self._receive()).get("id") != self._count:
            self._note(answer.get("method"), answer.get("params"))
        assert "error" not in answer, answer
        return answer["result"]

    def open(self, url):
        self.call("Page.navigate", url="about:blank")
        self.requests, self.errors = [], []
        self.call("Page.navigate", url=url)

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression="e.innerText"):
        """The expression's value for each element `e` that the selector finds."""
        found = f"document.querySelectorAll({json.dumps(selector)})"
        return self.evaluate(f"Array.from({found}, e => {expression})")

    def wait_for(self, selector):
        return wait_until(lambda: self.each(selector), selector, TIMEOUT)

    def type(self, selector, text):
        """In place of what the field holds."""
        self.each(selector, "(e.focus(), e.select())")
        self.call("Input.insertText", text=text)

    def resize(self, width, height, scale=1):
        size = {"width": width, "height": height, "deviceScaleFactor": scale}
        self.call("Emulation.setDeviceMetricsOverride", mobile=False, **size)

    def prefer(self, scheme):
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[feature])

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def _receive(self):
        line = self._process.read_line(TIMEOUT)
        assert line, self._process.stderr[-2000:]
        return json.loads(line)

    def _note(self, event, details):
        if event == "Network.requestWillBeSent":
            self.requests.append(details["request"]["url"])
        elif event in ("Log.entryAdded", "Runtime.exceptionThrown"):
            self.errors.append(details)
