"""No request leaves the mock, whenever its client was made."""

import os
from pathlib import Path


def test_clients_from_before_motos_import(pytester, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    config = pytester.makefile(
        ".ini", aws="[profile mine]\naws_access_key_id=mine\naws_secret_access_key=secret"
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", str(config))
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    pytester.makepyfile(Path(__file__).with_name("old_clients.py").read_text())
    pytester.runpytest_subprocess().assert_outcomes(passed=14)
