"""What pods' annotations book, worked out with none of the product's code."""

from collections import Counter

BOOKING = "hami.io/vgpu-devices-allocated"
SWAPPABLE = "aliquot.io/booked-swappable"
SWAP_FACTOR = 3


def has_ended(pod):
    return pod["status"].get("phase") in ("Succeeded", "Failed")


def containers(pod):
    return pod["spec"].get("initContainers", []) + pod["spec"]["containers"]


def slices(pod):
    """{container: [(UUID, MiB, cores)]}"""
    entries = pod["metadata"].get("annotations", {}).get(BOOKING, "").split(";")
    return {
        container["name"]: [
            (uuid, int(memory), int(cores))
            for uuid, _, memory, cores in (card.split(",") for card in entry.split(":") if card)
        ]
        for container, entry in zip(containers(pod), entries, strict=False)
    }


def finished(pod):
    """The names of the init containers that have succeeded."""
    return {
        status["name"]
        for status in pod["status"].get("initContainerStatuses", [])
        if status["state"].get("terminated", {}).get("exitCode") == 0
    }


def charge(pod):
    """The most that the pod can still hold at once, as {(UUID, field of the register): amount}."""
    if has_ended(pod) or not pod["spec"].get("nodeName"):
        return Counter()
    booked, lasting, peak = slices(pod), Counter(), Counter()
    for container in containers(pod):
        own = Counter()
        for uuid, memory, cores in booked.get(container["name"], []):
            own.update({(uuid, "devmem"): memory, (uuid, "devcore"): cores, (uuid, "count"): 1})
        if container in pod["spec"]["containers"] or container.get("restartPolicy") == "Always":
            lasting += own
        elif container["name"] not in finished(pod):
            peak |= lasting + own
    return peak | lasting


def largest_swappable(pod):
    """{UUID: MiB} of the largest container that can still run, if the pod may be parked."""
    largest = Counter()
    if pod["metadata"].get("annotations", {}).get(SWAPPABLE) == "true" and charge(pod):
        for name, cards in slices(pod).items():
            if name not in finished(pod):
                largest |= {uuid: memory for uuid, memory, _ in cards}
    return largest


class Audit:
    """Sees every change of every pod in the order of the store, so it misses no moment."""

    def __init__(self, cards_of):
        self.faults = []
        self._cards_of = cards_of
        self._cards = {}
        self._charges = {}
        self._largest = {}

    def observe(self, pod, gone=False):
        key, name = pod["metadata"]["uid"], pod["metadata"]["name"]
        if gone:
            self._charges.pop(key, None)
            self._largest.pop(key, None)
            return
        self._charges[key] = charge(pod)
        self._largest[key] = largest_swappable(pod)
        node = pod["spec"].get("nodeName")
        for container in containers(pod) if node else []:
            wanted = int(container.get("resources", {}).get("limits", {}).get("nvidia.com/gpu", 0))
            if len(slices(pod).get(container["name"], [])) != wanted:
                self.faults.append(f"{name} is bound without a booking of {wanted} cards")
        for uuid, field in self._charges[key]:
            booked = sum(each[uuid, field] for each in self._charges.values())
            room = self._card(node, uuid).get(field, 0)
            if field == "devmem":
                booked = self._memory_needed(uuid, booked)
            if booked > room:
                self.faults.append(f"with {name}, {uuid} of {node} has {booked} of {room} {field}")

    def forget_cards(self):
        """For when a node's plugin or its settings have changed."""
        self._cards = {}

    def _memory_needed(self, uuid, booked):
        """Swappable pods need room for their largest container, and for their part of their sum."""
        sizes = {key: largest[uuid] for key, largest in self._largest.items() if uuid in largest}
        swappable = sum(self._charges[key][uuid, "devmem"] for key in sizes)
        return booked - swappable + max([*sizes.values(), -(-swappable // SWAP_FACTOR)])

    def _card(self, node, uuid):
        cards = self._cards
        if (node, uuid) not in cards:
            cards.update({(node, card["id"]): card for card in self._cards_of(node)})
        return cards.get((node, uuid), {})
