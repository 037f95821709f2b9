"""A certificate that somebody else renews: --cert_file and --key_file."""

import http.client
import ssl
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from harness import BUILD, TIMEOUT, wait_until
from harness.scheduler import Scheduler
from scheduler.tls.certificates import issue, served


def mount(folder, certificate, key, encoding="utf-8"):
    """As the kubelet updates a Secret's volume. Returns the flags."""
    version = Path(tempfile.mkdtemp(dir=folder))
    (version / "tls.crt").write_bytes(certificate.encode(encoding))
    (version / "tls.key").write_bytes(key.encode(encoding))
    (folder / "draft").symlink_to(version)
    (folder / "draft").rename(folder / "data")
    return f"--cert_file={folder}/data/tls.crt", f"--key_file={folder}/data/tls.key"


def connect(scheduler, authority):
    url, trust = urlsplit(scheduler.url), ssl.create_default_context(cadata=authority.certificate)
    return http.client.HTTPSConnection(url.hostname, url.port, timeout=TIMEOUT, context=trust)


def health(connection):
    connection.request("GET", "/healthz")
    return connection.getresponse().read()


def test_a_renewed_certificate_is_served_with_no_restart(api_server, tmp_path):
    old, new = issue(tmp_path), issue(tmp_path)
    with Scheduler(api_server, *mount(tmp_path, *old)) as scheduler:
        kept = connect(scheduler, old)
        assert health(kept) == b"ok\n"
        mount(tmp_path, *new)
        wait_until(lambda: served(scheduler, "extender") == new.certificate, "the new certificate")
        assert health(connect(scheduler, new)) == health(kept) == b"ok\n"


def test_the_last_good_pair_stays_while_the_files_are_unusable(api_server, tmp_path):
    old, new = issue(tmp_path), issue(tmp_path)
    with Scheduler(api_server, *mount(tmp_path, *old)) as scheduler:
        for files, complaint in [
            ((new.certificate, old.key), "the key does not belong to the certificate"),
            ((new.certificate[:200], new.key), "damaged or cut short"),
            ((new.certificate, ""), "tls.key: it is empty"),
        ]:
            mount(tmp_path, *files)
            wait_until(lambda words=complaint: words in scheduler.stderr, complaint)
            assert served(scheduler, "extender") == old.certificate
        mount(tmp_path, *new)
        wait_until(lambda: served(scheduler, "extender") == new.certificate, "the new certificate")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_a_chain_is_served_whole_even_as_windows_saves_it(api_server, tmp_path, encoding):
    root = issue(tmp_path)
    middle = issue(tmp_path, root)
    leaf = issue(tmp_path, middle)
    files = (
        "\ufeff" + text.replace("\n", "\r\n")
        for text in (leaf.certificate + middle.certificate, leaf.key)
    )
    with Scheduler(api_server, *mount(tmp_path, *files, encoding)) as scheduler:
        assert health(connect(scheduler, root)) == b"ok\n"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--cert_file=data/tls.crt", "--key_file=absent"], "cannot read absent"),
        (["--cert_file=data", "--key_file=data/tls.key"], "cannot read data"),
        (["--cert_file=data/tls.key", "--key_file=data/tls.crt"], "there is no certificate"),
        (["--cert_file=data/tls.crt"], "--key_file"),
        (["--webhook-bind=127.0.0.1:0"], "need --tls-secret, or --cert_file"),
        (["--tls-secret=s", "--tls-dns-name=a,IP:b"], '"IP:b" is neither'),
    ],
)
def test_a_start_with_no_usable_certificate_fails_and_says_why(api_server, tmp_path, flags, words):
    mount(tmp_path, *issue(tmp_path))
    listeners = ["--http_bind=127.0.0.1:0", "--metrics-bind-address=", "--page-bind="]
    command = [BUILD.folder / "bin/aliquot-scheduler", f"--kubeconfig={api_server.kubeconfig}"]
    done = subprocess.run(
        [*command, *listeners, *flags],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
    )
    assert done.returncode > 0
    assert words in done.stderr
