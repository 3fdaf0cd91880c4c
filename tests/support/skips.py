"""In CI a skipped test fails, so that a missing program or package cannot leave a part of the service untested.

The exceptions are what CI cannot be given. A skip claims one by naming it in its reason.
"""

import os
import re

import pytest

_EXCUSED = re.compile(r"\.\./shared\b|\bGPU\b|\bChronos-2\b")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _judged((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _judged((yield))


def _judged(report):
    # pytest reports an expected failure as a skip too.
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        file, line, reason = report.longrepr
        if not _EXCUSED.search(reason):
            report.outcome = "failed"
            report.longrepr = (
                f"{reason} ({file}:{line})\n"
                "In CI a test may skip only for ../shared, a GPU or Chronos-2, and its reason must say which."
            )
    return report
