"""Certificates made by the openssl command, and what a listener shows."""

import secrets
import ssl
import subprocess
from typing import NamedTuple
from urllib.parse import urlsplit

from harness import TIMEOUT


class Pair(NamedTuple):
    certificate: str
    key: str


def issue(folder, signer=None, days=2):
    """For 127.0.0.1. It can sign others."""
    name = secrets.token_hex(4)
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes".split()
    command += [
        "-days",
        str(days),
        "-subj",
        f"/CN={name}",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    ]
    if signer:
        authority = folder / f"{name}.signer"
        authority.write_text("".join(signer))
        command += ["-CA", authority]
    subprocess.run([*command, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return Pair(certificate.read_text(), key.read_text())


def served(scheduler, on="webhook"):
    url = urlsplit(scheduler.urls[on])
    return ssl.get_server_certificate((url.hostname, url.port), timeout=TIMEOUT)
