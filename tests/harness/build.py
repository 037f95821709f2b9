"""Where the built files are."""

import functools
import os
import re
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class Build:
    def __init__(self, folder):
        self.folder = Path(folder).resolve()
        self.library = self.folder / "lib/libaliquot.so"
        self.sim = self.folder / "lib/aliquot/sim"
        self.aliquot = self.folder / "bin/aliquot"
        self.agent = self.folder / "bin/aliquot-agent"
        self.puppet = self.program("puppet")

    @functools.cached_property
    def sanitizers(self):
        """Such as ["address", "undefined"]. The ordinary build has none."""
        cache = self.folder / "CMakeCache.txt"
        found = cache.exists() and re.search(r"(?m)^ALIQUOT_SANITIZE:\w+=(.+)", cache.read_text())
        return found[1].split(",") if found else []

    @property
    def run_times(self):
        """The variables with which a program such as Python can call the simulated driver."""
        names = {"address": "libasan.so.8", "undefined": "libubsan.so.1", "thread": "libtsan.so.2"}
        if not self.sanitizers:
            return {}
        preloads = [*(names[each] for each in self.sanitizers), "libstdc++.so.6"]
        return {"LD_PRELOAD": " ".join(preloads), "LSAN_OPTIONS": "detect_leaks=0"}

    def program(self, name):
        """A test program or library."""
        return self.folder / "tests/bin" / name

    def copy_to(self, folder):
        """A copy of what tenants run, which every user may read."""
        copy = Build(folder)
        for source in (self.library, self.aliquot, self.puppet, *self.sim.glob("*.so.1")):
            if source.exists():
                target = copy.folder / source.relative_to(self.folder)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)
        for path in (copy.folder, *copy.folder.rglob("*")):
            path.chmod(0o755)
        return copy


BUILD = Build(os.environ.get("ALIQUOT_BUILD") or ROOT / "build")
