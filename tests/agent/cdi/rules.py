"""The rules of the CDI specification, and what a runtime does with the devices that it is given."""

import json
import re
from typing import NamedTuple

VERSIONS = ["0.3.0", "0.4.0", "0.5.0", "0.6.0", "0.7.0", "0.8.0", "1.0.0", "1.1.0"]
HOOKS = {"prestart", "createRuntime", "createContainer", "startContainer", "poststart", "poststop"}
LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
NAME = r"[A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?"
SHORT_NAME = r"[A-Za-z0-9]([-_.A-Za-z0-9]{0,61}[A-Za-z0-9])?"


def _fields(item, required, optional=()):
    """A runtime refuses a field that it does not know."""
    assert set(required) <= set(item) <= {*required, *optional}, item


def _variables(entries):
    assert all(entry.find("=") > 0 for entry in entries), entries


def _edits(edits):
    """Returns the versions that it needs."""
    needs = []
    _fields(edits, [], ["env", "deviceNodes", "mounts", "hooks"])
    _variables(edits.get("env", []))
    for node in edits.get("deviceNodes", []):
        _fields(node, ["path"], "hostPath type major minor fileMode permissions uid gid".split())
        assert node["path"].startswith("/") and node.get("hostPath", "/").startswith("/"), node
        assert node.get("type", "c") in ("b", "c", "u", "p"), node
        assert set(node.get("permissions", "")) <= set("rwm"), node
        needs += ["0.5.0"] if "hostPath" in node else []
    for mount in edits.get("mounts", []):
        _fields(mount, ["hostPath", "containerPath"], ["type", "options"])
        assert mount["hostPath"].startswith("/") and mount["containerPath"].startswith("/"), mount
        assert isinstance(mount.get("options", []), list), mount
        needs += ["0.4.0"] if "type" in mount else []
    for hook in edits.get("hooks", []):
        _fields(hook, ["hookName", "path"], ["args", "env", "timeout"])
        assert hook["hookName"] in HOOKS and hook["path"].startswith("/"), hook
        assert hook.get("timeout", 1) > 0, hook
        _variables(hook.get("env", []))
    return needs


def validate(spec):
    _fields(spec, ["cdiVersion", "kind", "devices"], ["containerEdits"])
    vendor, _, kind = spec["kind"].partition("/")
    assert re.fullmatch(rf"{LABEL}(\.{LABEL})*", vendor) and len(vendor) <= 253, vendor
    assert re.fullmatch(SHORT_NAME, kind), kind
    needs = _edits(spec.get("containerEdits", {})) + (["0.6.0"] if "." in kind else [])
    names = [device.get("name") for device in spec["devices"]]
    assert names and len(set(names)) == len(names), names
    for device in spec["devices"]:
        _fields(device, ["name", "containerEdits"])
        assert re.fullmatch(NAME, device["name"]), device["name"]
        assert any(device["containerEdits"].values()), device
        needs += _edits(device["containerEdits"])
        needs += ["0.5.0"] if device["name"][0].isdigit() else []
    assert spec["cdiVersion"] in VERSIONS[max(map(VERSIONS.index, needs), default=0) :], needs


def annotated_devices(annotations):
    """The names that a runtime takes from a container's annotations."""
    ((key, value),) = annotations.items()
    assert re.fullmatch(rf"cdi\.k8s\.io/{SHORT_NAME}", key), key
    return value.split(",")


class Injection(NamedTuple):
    """`nodes` and `mounts` have the host's path by the container's, or a node's numbers."""

    env: list
    nodes: dict
    mounts: dict
    hooks: list  # The program's path, then its arguments.


def edits_for(folder, names):
    """For these qualified names, in a runtime's order. Every spec in the folder must be valid."""
    known = {}
    for file in folder.glob("*.json"):
        spec = json.loads(file.read_text())
        validate(spec)
        for device in spec["devices"]:
            name = f"{spec['kind']}={device['name']}"
            assert name not in known, name
            known[name] = (file, spec["containerEdits"], device["containerEdits"])
    chosen, files = [], set()
    for file, common, own in (known[name] for name in dict.fromkeys(names)):
        chosen += [own] if file in files else [common, own]
        files.add(file)
    return chosen


def inject(folder, names):
    """What a container gets for names of cards and extras."""
    chosen = edits_for(folder, names)

    def every(field):
        return [item for edits in chosen for item in edits.get(field, [])]

    def source(node):
        return node.get("hostPath") or (node["type"], node["major"], node["minor"])

    assert all({"ro", "bind"} <= set(mount["options"]) for mount in every("mounts"))
    return Injection(
        every("env"),
        {node["path"]: source(node) for node in every("deviceNodes")},
        {mount["containerPath"]: mount["hostPath"] for mount in every("mounts")},
        [[hook["path"], *hook["args"]] for hook in every("hooks")],
    )
