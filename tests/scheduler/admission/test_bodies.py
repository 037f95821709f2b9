"""Bodies that no API server of today would send, and clients that stall."""

import contextlib
import copy
import json
import random
import socket
from urllib.parse import urlsplit

import pytest
from harness import TIMEOUT, MiB
from harness.bookings import container
from scheduler.admission.webhook import pod, review

GOOD = json.dumps(review(pod(container(gpumem=100)))).encode()


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "not one JSON value"),
        (GOOD[:-9], "incomplete"),
        (GOOD + GOOD, "not one JSON value"),
        (b"\xff\xfe" + GOOD, 'syntax error at "??{'),
        (b"[]", "must be an AdmissionReview"),
        (b"[" * 1_000_000, "more than 100 levels"),
        (b'{"request":' * 100_000, "more than 100 levels"),
        (GOOD.replace(b"k8s.io/v1", b"k8s.io/v2"), "apiVersion: must be"),
        (GOOD.replace(b'"uid"', b'"id"'), "request.uid: is missing"),
        (b'{"apiVersion": "admission.k8s.io/v1", "request": 1}', "request: must be a map"),
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_what_is_no_review_gets_a_400_that_says_why(webhook, body, words):
    status, text = webhook.post(body)
    assert status == 400
    assert words in text


def test_the_limit_on_a_body_is_stated_and_exact(webhook):
    status, text = webhook.post(GOOD.ljust(7 * MiB))
    assert (status, json.loads(text)["response"]["allowed"]) == (200, True)
    refused = webhook.post(GOOD.ljust(7 * MiB + 1))
    assert refused == (413, "the body is larger than the limit of 7 MiB\n")


def test_a_pod_as_large_as_the_api_server_takes_is_patched(webhook):
    env = {f"V{i}": "x" * 100 for i in range(10_000)} | {"NVIDIA_VISIBLE_DEVICES": "all"}
    spec = webhook.admit(container(gpumem=100, env=env))
    assert [each["name"] for each in spec["containers"][0]["env"]] == list(env)[:-1]


@pytest.mark.parametrize(
    "request_",
    [{"kind": {"kind": "Binding"}}, {"operation": "UPDATE"}, {"subResource": "eviction"}],
)
def test_other_kinds_and_operations_pass_unchanged(webhook, request_):
    manifest = pod(container(gpumem_percentage=200))
    assert webhook.response(manifest, **request_) == {"uid": "7", "allowed": True}


def test_a_field_of_a_later_kubernetes_stops_only_gpu_pods(webhook):
    def response(main, **more):
        main["resources"]["novelty"] = {}
        return webhook.response(pod(main, **more))

    passed = response(container())
    assert passed["allowed"]
    assert "spec.containers[0].resources.novelty" in passed["warnings"][0]
    assert "resources.novelty" in response(container(gpumem=1))["status"]["message"]
    assert not response(container(), annotations={"hami.io/vgpu-node": "a"})["allowed"]


def test_a_value_of_the_wrong_kind_anywhere_gets_an_answer(webhook):
    def places(value):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            if isinstance(value[key], dict | list):
                yield from places(value[key])

    mounts = [{"name": "v", "mountPath": "/data"}]
    main = container(gpu=1, gpumem=100, env={"CUDA_TASK_PRIORITY": "2"}, volumeMounts=mounts)
    sound = pod(main, container("log"), annotations={"nvidia.com/use-gputype": "A10"})
    choose, verdicts = random.Random(1), set()
    for _ in range(200):
        manifest = copy.deepcopy(sound)
        holder, key = choose.choice(list(places(manifest)))
        holder[key] = choose.choice(
            [None, True, -1, 1e308, "", "\0é" * 200, [], [[]], {}, {"a": 1}]
        )
        response = webhook.scheduler.post("/webhook", review(manifest))["response"]
        assert response["allowed"] or response["status"]["message"], manifest
        verdicts.add(response["allowed"])
    assert verdicts == {True, False}


def test_stalled_clients_delay_no_pod(webhook):
    url = urlsplit(webhook.scheduler.urls["webhook"])
    with contextlib.ExitStack() as stalled:
        for start in (b"", b"\x16\x03\x01") * 50:
            client = socket.create_connection((url.hostname, url.port), TIMEOUT)
            stalled.enter_context(client).sendall(start)
        assert json.loads(webhook.post(GOOD)[1])["response"]["allowed"]
        client.setblocking(False)
        with pytest.raises(BlockingIOError):  # So the answer did not wait for their end.
            client.recv(1)
