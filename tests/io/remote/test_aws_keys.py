"""Every source of keys, through AWS's own command, against mocks on loopback."""

import hashlib
import json
import os
import time

import numpy as np
import pytest

import mock_keys
import rig
from rig import seaweed

ROLE = "arn:aws:iam::123456789012:role/reader"
START_URL = "https://sso.invalid/start"
PROFILES = {
    "role": f"[default]\nrole_arn = {ROLE}\nsource_profile = own\n"
    "[profile own]\naws_access_key_id = a\naws_secret_access_key = b",
    "sso": f"[default]\nsso_start_url = {START_URL}\nsso_region = us-east-1\n"
    "sso_account_id = 123456789012\nsso_role_name = reader",
}


@pytest.fixture
def issuer(work, monkeypatch):
    (work / "store/bucket").mkdir(parents=True)
    np.save(work / "store/bucket/rows.npy", np.zeros((512, 4096), np.uint8))
    (work / ".aws/sso/cache").mkdir(parents=True)
    for name in seaweed.foreign_variables():
        monkeypatch.delenv(name)
    with mock_keys.serve() as issuer, mock_keys.store(work / "store") as store:
        variables = {
            "HOME": str(work),
            "PATH": f"{rig.HOSTS / 'aws/bin'}:{os.environ['PATH']}",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": issuer.url,
            "AWS_ENDPOINT_URL_S3": store,
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": issuer.url,
            "https_proxy": issuer.url,  # Should an endpoint be missed, its request stays here.
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield issuer


def read(run, *flags, status=0, **variables):
    command = [run.forebay.command, "read", "s3://bucket/rows.npy", f"--cache={run.cache}"]
    return run.plain(*command, "--json", *flags, status=status, **variables)


@pytest.mark.parametrize("source", ["role", "sso", "web identity", "container", "instance"])
def test_keys_come_from(source, run, work, issuer):
    (work / ".aws/config").write_text(PROFILES.get(source, ""))
    login = {"accessToken": "token", "expiresAt": "2100-01-01T00:00:00Z"}
    login_name = hashlib.sha1(START_URL.encode()).hexdigest()
    (work / f".aws/sso/cache/{login_name}.json").write_text(json.dumps(login))
    (work / "token").write_text("a token")
    variables = {
        "web identity": {"AWS_WEB_IDENTITY_TOKEN_FILE": work / "token", "AWS_ROLE_ARN": ROLE},
        "container": {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{issuer.url}/container"},
    }
    assert read(run, **variables.get(source, {})).value["epochs"][0]["records"] == 512
    assert set(issuer.asked_for) == {source}


def test_the_machine_is_not_asked_for_a_public_bucket_that_forbids_listing(run, work, issuer):
    with mock_keys.store(work / "store", ["--quirk=no-listing"]) as public:
        command = [
            run.forebay.command,
            "info",
            "s3://bucket/{rows,rows}.npy",
            f"--cache={run.cache}",
        ]
        run.plain(*command, AWS_ENDPOINT_URL_S3=public)
    assert issuer.asked_for == []


def test_the_machine_is_not_asked_if_that_is_switched_off(run, issuer):
    assert "was anonymous" in read(run, status=1, AWS_EC2_METADATA_DISABLED="true").err
    assert issuer.asked_for == []


@pytest.mark.usefixtures("issuer")
def test_a_role_without_the_command_is_refused_by_name(run, work):
    (work / ".aws/config").write_text(PROFILES["role"])
    assert "install the AWS CLI" in read(run, status=1, PATH=work).err


def test_a_run_outlives_three_expiries_of_its_keys(run, work, issuer):
    issuer.lifetime = 3
    fetch = f"from urllib.request import *; print(urlopen('{issuer.url}/process').read().decode())"
    (work / "fetch.py").write_text(fetch)
    (work / ".aws/config").write_text("[default]\ncredential_process = /usr/bin/python3 fetch.py")
    flags = [
        "--strategy=none",
        "--dram=1M",
        "--block-size=16K",
        "--batch-size=16",
        "--step-ms=50",
        "--epochs=8",
    ]
    epochs = read(run, *flags).value["epochs"]
    assert [epoch["records"] for epoch in epochs] == 8 * [512]
    assert sum(expiry < time.time() for expiry in issuer.expiries) >= 3
