"""What to read when a test has failed."""

from cluster.rig.cluster import NODES
from cluster.rig.release import NAMESPACE

LINES = 15


def describe(cluster):
    """Titles and texts."""

    def kubectl(*arguments):
        return cluster.run("kubectl", *arguments, "--all-namespaces", check=False).stdout

    yield "pods", kubectl("get", "pods", "--output=wide")
    warnings = kubectl("get", "events", "--field-selector=type=Warning", "--sort-by=lastTimestamp")
    yield "warnings", tail(warnings)
    for node in NODES:
        for log in sorted(cluster.folder.glob(f"log/{node}/pods/{NAMESPACE}_*/*/*.log")):
            yield f"{log.parent.name} on {node}", tail(log.read_text(errors="replace"))


def tail(text):
    return "\n".join(line[:400] for line in text.splitlines()[-LINES:])
