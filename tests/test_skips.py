import pytest

from tests.support import skips

WAYS_TO_SKIP = {
    "in the test": "def test_it(): pytest.skip({reason!r})",
    "in a fixture": "@pytest.fixture\ndef tool(): pytest.skip({reason!r})\ndef test_it(tool): pass",
    "by a mark": "@pytest.mark.skipif(True, reason={reason!r})\ndef test_it(): pass",
    "while collecting": "pytest.importorskip('no_such_package', reason={reason!r})\ndef test_it(): pass",
}


@pytest.fixture
def run(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("CI", "true")

    def run(source):
        pytester.makepyfile(f"import pytest\n{source}")
        return pytester.runpytest_inprocess(plugins=[skips])

    return run


@pytest.mark.parametrize("way", WAYS_TO_SKIP)
def test_a_skip_for_a_missing_program_fails_in_ci_alone(run, monkeypatch, way):
    source = WAYS_TO_SKIP[way].format(reason="caddy is not installed")
    result = run(source)
    assert result.ret in (pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.INTERRUPTED)
    assert "skipped" not in result.parseoutcomes()
    result.stdout.fnmatch_lines(["*caddy is not installed*", "In CI a test may skip only*"])
    monkeypatch.delenv("CI")
    run(source).assert_outcomes(skipped=1)


@pytest.mark.parametrize("way", WAYS_TO_SKIP)
@pytest.mark.parametrize("reason", ["../shared is not there", "there is no GPU", "Chronos-2 is not installed"])
def test_what_ci_cannot_be_given_may_skip(run, way, reason):
    run(WAYS_TO_SKIP[way].format(reason=reason)).assert_outcomes(skipped=1)


def test_an_expected_failure_is_not_a_skip(run):
    run("@pytest.mark.xfail\ndef test_it(): assert False").assert_outcomes(xfailed=1)


def test_the_rule_applies_to_this_suite(pytestconfig):
    assert pytestconfig.pluginmanager.is_registered(skips)
