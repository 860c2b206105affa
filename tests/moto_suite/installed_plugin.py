"""The pytest plugin under which moto's own tests run."""

from fnmatch import fnmatchcase

import expected_failures_autoscaling
import expected_failures_ec2
import pytest

import moto_kwok

EXPECTED = expected_failures_ec2.EXPECTED | expected_failures_autoscaling.EXPECTED
LEAST_PASSING = 0.97


@pytest.fixture(scope="session", autouse=True)
def _installed():
    moto_kwok.install()
    yield
    moto_kwok.uninstall()


def pytest_collection_modifyitems(items):
    for item in items:
        name = item.nodeid.removeprefix("tests/")
        for pattern, reason in EXPECTED.items():
            if pattern in (name, name.partition("[")[0]) or fnmatchcase(name, pattern):
                item.add_marker(pytest.mark.xfail(reason=reason, strict=True))


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    passed, expected = (
        len(reporter.stats.get(outcome, ())) if reporter else 0 for outcome in ("passed", "xfailed")
    )
    if passed > 500 and passed < LEAST_PASSING * (passed + expected):  # a run of a few files is exempt
        reporter.write_line(
            f"\nOnly {passed} of {passed + expected} pass; {LEAST_PASSING:.0%} must.", red=True
        )
        session.exitstatus = 1
