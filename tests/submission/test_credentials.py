"""An expired proxy or token is noticed before anything is queued."""

import base64
import json
import shutil
import ssl
import subprocess

import pytest

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.report import Mark
from poolwatch.core.submission.credentials import expiry
from poolwatch.core.submission.preflight import check_queue
from poolwatch.core.submission.worker import Host


def token(claims):
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts) + ".c2ln\n"


def openssl(arguments, given=None):
    return subprocess.run(
        ["openssl", *arguments.split()], input=given, capture_output=True, text=True, check=True
    ).stdout


def certificate(days):
    """With its key, as a proxy has it, and the time at which OpenSSL says that it ends."""
    text = openssl(f"req -x509 -newkey ed25519 -nodes -keyout /dev/stdout -subj /CN=ann -days {days}")
    return text, ssl.cert_time_to_seconds(openssl("x509 -noout -enddate", text).partition("=")[2].strip())


def token_line(site, text):
    site.queue(f"scitokens_file = {site.write('token', text)}")
    [line] = [
        each for each in check_queue(site.config, "Q", site.ledger, Host()).lines if each.label == "Token"
    ]
    return line


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make certificates")
def test_a_proxy_ends_with_the_first_of_its_chain(site):
    (lasting, late), (brief, soon) = certificate(20_000), certificate(1)
    assert expiry(site.write("proxy", lasting)) == late
    assert expiry(site.write("proxy", lasting + brief)) == soon


def test_an_expired_token_fails_the_preflight_and_nothing_is_queued(site):
    line = token_line(site, f"# {token({'exp': 2**33})}{token({'exp': 10**9})}")
    assert line.mark is Mark.FAIL
    assert line.text == f"{site.folder}/token expired at 2001-09-09 01:46:40 UTC: renew it"
    with pytest.raises(PoolwatchError, match="expired"):
        site.submit()


def test_a_good_token_passes(site):
    assert token_line(site, token({"exp": 2**33})).mark is Mark.PASS


@pytest.mark.parametrize(
    "text",
    [
        "opaque",
        *map(token, [{}, [], {"exp": None}, {"exp": "nan"}, {"exp": 10**400}]),
        "-----BEGIN CERTIFICATE-----\nAAAA\n",
    ],
    ids=range(7),
)
def test_what_gives_no_date_is_unchecked(site, text):
    assert token_line(site, text).mark is Mark.UNCHECKED
