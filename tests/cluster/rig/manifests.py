"""Pods as users write them. Each container runs whatever a test sends to its port."""

IMAGE = "localhost/workload:dev"
PORT = 7000


def container(name="main", memory=None, cores=None, cards=1, port=PORT, **fields):
    """With no `memory` and `cards=0` it wants no GPU."""
    wishes = {"gpu": cards, "gpumem": memory, "gpucores": cores}
    limits = {f"nvidia.com/{key}": value for key, value in wishes.items() if value}
    serve = f"""nc -ll -p {port} -e sh -c 'read -r line; eval "$line"'"""
    return {
        "name": name,
        "image": IMAGE,
        "command": ["sh", "-c", f"trap 'exit 0' TERM; echo started; {serve} & wait"],
        "resources": {"limits": limits},
        **fields,
    }


def pod(name, *containers, node=None, annotations=None, labels=None, **spec):
    """`node` is chosen by a selector, so that the pod still goes through a scheduler."""
    if node:
        spec["nodeSelector"] = {"kubernetes.io/hostname": node}
    return {
        "metadata": {"name": name, "annotations": annotations or {}, "labels": labels or {}},
        "spec": {"containers": list(containers), "automountServiceAccountToken": False, **spec},
    }


def gpu_pod(name, memory=None, cores=None, cards=1, **options):
    return pod(name, container(memory=memory, cores=cores, cards=cards), **options)


def plain_pod(name, **options):
    return pod(name, container(cards=0), **options)
