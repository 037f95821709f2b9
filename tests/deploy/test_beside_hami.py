"""The chart's guards while HAMi serves other nodes, with our webhook down."""

import pytest
from deploy.chart import NAMESPACE
from deploy.release import PODS, asking, installed, refusal
from harness import wait_until
from harness.kubernetes import pod


@pytest.fixture(scope="module")
def release(api_server):
    settings = {"besideHami.enabled": True, "besideHami.nodeSelector": {"gpu": "aliquot"}}
    with installed(api_server, settings) as release:
        yield release


def required(**rule):
    terms = {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}
    return {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}}


@pytest.mark.parametrize(
    ("spec", "ours"),
    [
        ({}, False),
        ({"schedulerName": "hami-scheduler"}, False),
        ({"nodeSelector": {"gpu": "on"}}, False),
        (required(key="gpu", operator="In", values=["on"]), False),
        (required(key="gpu", operator="Exists"), False),
        ({"schedulerName": "aliquot-scheduler"}, True),
        ({"nodeSelector": {"gpu": "aliquot", "zone": "a"}}, True),
        (required(key="gpu", operator="In", values=["aliquot"]), True),
    ],
)
def test_only_pods_for_our_pool_depend_on_our_webhook(release, spec, ours):
    body = asking({"nvidia.com/gpu": 1})
    body["spec"] |= spec
    why = release.try_pod(body)
    assert "failed calling webhook" in why if ours else why == ""


def test_hamis_accounts_and_our_agent_may_write_assignments(release, api_server):
    hami = api_server.account_token("kube-system", "hami-scheduler")
    stranger = api_server.account_token(NAMESPACE, "hami-scheduler")
    accounts = [f"--serviceaccount={one}:hami-scheduler" for one in ("kube-system", NAMESPACE)]
    grant = ["rolebinding", "hami", "--namespace=default"]
    api_server.kubectl("create", *grant, "--clusterrole=cluster-admin", *accounts)
    for node in ("a", "b"):
        api_server.create("/api/v1/nodes", {"metadata": {"name": node}})
        body = pod(f"on-{node}")
        body["spec"]["nodeName"] = node
        api_server.create(PODS, body)

    def mark(name, token, phase):
        body = {"metadata": {"annotations": {"hami.io/bind-phase": phase}}}
        return refusal(api_server.patch, f"{PODS}/{name}", body, token=token)

    wait_until(lambda: mark("on-a", hami, "allocating") == "", "HAMi's rights")
    assert "only the GPU scheduler" in mark("on-a", stranger, "failed")
    assert mark("on-a", release.agent_token("a"), "success") == ""
    assert "only its own node" in mark("on-b", release.agent_token("a"), "success")
    api_server.kubectl("delete", *grant)
