"""Writes down what pytest and unittest run, as lines of JSON, one file to a run."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # Importing `typing` would slow every start.
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any, Optional

    Key = tuple[Optional[str], str]  # A test's file, and its name there.

IN_RUNNER = "VOUCHSAFE_IN_RUNNER"
STOP_EARLY = "VOUCHSAFE_STOP_EARLY"
KEEP_GOING = "VOUCHSAFE_KEEP_GOING"
RUNS_NO_TESTS = {"-V", "--version", "-h", "--help", "--markers", "--fixtures", "--fixtures-per-test"}
ONLY_LISTS = {"--collect-only", "--collectonly", "--co", "--setup-plan", "--setup-only"}
MAX_MESSAGE = 8000


class Report:
    """While one is open, runners that tests start are not counted."""

    is_open = False

    def __init__(self, probes: str, runner: str) -> None:
        import json

        # Tests replace these.
        self.encode, self.put = json.JSONEncoder().encode, os.write
        name = os.path.join(probes, "reports", f"{os.getpid()}-{os.urandom(4).hex()}.events")
        self.file = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self.getpid, self.pid = os.getpid, os.getpid()
        self.path = os.environ.get("PATH", "")
        shims = os.path.join(probes, "bin")
        os.environ["PATH"] = os.pathsep.join(entry for entry in self.path.split(os.pathsep) if entry != shims)
        os.environ[IN_RUNNER] = "1"
        Report.is_open = True
        self.write("start", runner)

    @staticmethod
    def is_nested() -> bool:
        return Report.is_open or IN_RUNNER in os.environ

    @staticmethod
    def begin(probes: str, runner: str) -> Report | None:
        try:
            return None if Report.is_nested() else Report(probes, runner)
        except OSError:
            return None  # The process runs as another user, or in a sandbox of its own.

    def write(self, event: str, value: object) -> None:
        try:
            if self.getpid() == self.pid:
                self.put(self.file, (self.encode({event: value}) + "\n").encode())
        except OSError:
            pass  # The report shows as cut off, and the tests go on.

    def test(self, file: str | None, name: str, outcome: str, message: str = "", **more: object) -> None:
        if len(message) > MAX_MESSAGE:
            message = message[: MAX_MESSAGE // 2] + "\n" + message[-MAX_MESSAGE // 2 :]
        entry = {"file": file and _text(file), "name": _text(name), "outcome": outcome, "message": _text(message)}
        self.write("test", {**entry, **more})

    def close(self) -> None:
        self.write("end", {})
        Report.is_open = False
        os.environ.pop(IN_RUNNER, None)
        os.environ["PATH"] = self.path


def _text(text: str) -> str:
    """Without lone surrogates, which JSON readers refuse."""
    return text.encode("utf-8", "backslashreplace").decode()


def _wanted() -> set[str] | None:
    """The names of the tests to run, or None for all."""
    import json

    try:
        with open(os.environ["VOUCHSAFE_ONLY"], encoding="utf-8") as file:
            return set(json.load(file))
    except (KeyError, OSError):
        return None


def _is_wanted(name: str, wanted: set[str]) -> bool:
    """Takes an id such as `Group::test_a[1]`, and looks for `test_a`."""
    import re

    return re.split(r"\W", name.partition("[")[0].rpartition("::")[2])[0] in wanted


def _reason(report: Any) -> str:
    """The failing line, the error and its place, without the source around them."""
    if isinstance(report.longrepr, tuple):
        return str(report.longrepr[2])
    text = str(report.longreprtext)
    lines = [line for line in text.splitlines() if line.startswith(("E ", "> "))]
    frames = getattr(getattr(report.longrepr, "reprtraceback", None), "reprentries", [])
    places = [place for place in (getattr(frame, "reprfileloc", None) for frame in frames) if place]
    own = [f"{place.path}:{place.lineno}" for place in places if "-packages/" not in place.path]
    return "\n".join(lines + own[-3:]) if lines else text


class PytestPlugin:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.root = os.getcwd()
        self.waiting: dict[int, Any] = {}
        self.files: dict[str, str] = {}
        self.results: dict[str, dict[str, Any]] = {}
        self.planned = self.ended = 0

    def record(self, node: str, outcome: str, message: str = "", **more: object) -> None:
        path, _, name = node.partition("::")
        file = self.files.get(path) or os.path.normpath(os.path.join(self.root, path))
        self.report.test(file, name, outcome, message, **more)

    def pytest_configure(self, config: Any) -> None:
        self.root = str(config.rootdir)
        if STOP_EARLY in os.environ:
            config.option.maxfail = 1
        if KEEP_GOING in os.environ:
            config.option.maxfail = 0
            config.option.continue_on_collection_errors = True

    def pytest_itemcollected(self, item: Any) -> None:
        self.waiting[id(item)] = item
        # A node's id is relative to pytest's root only if the file is under it.
        self.files.setdefault(item.nodeid.partition("::")[0], str(getattr(item, "path", None) or item.fspath))

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self.record(report.nodeid, "setup_error" if report.failed else "skipped", _reason(report))

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        wanted = _wanted()
        if wanted:
            items[:] = [item for item in items if _is_wanted(item.nodeid, wanted)]

    def pytest_collection_finish(self, session: Any) -> None:
        selected = {item.nodeid for item in session.items}
        self.planned = len(selected)
        for item in self.waiting.values():
            if item.nodeid not in selected:
                self.record(item.nodeid, "skipped", "deselected")
        self.waiting.clear()

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.report.write("running", _text(nodeid))

    def pytest_runtest_logreport(self, report: Any) -> None:
        line = report.location[1]
        fresh = {"outcome": None, "message": "", "retries": 0, "line": line + 1 if isinstance(line, int) and line >= 0 else None}
        result = self.results.setdefault(report.nodeid, fresh)
        if report.outcome in ("rerun", "retried"):
            result.update(outcome=None, message=_reason(report), retries=result["retries"] + 1)
        elif result["outcome"] in ("failed", "setup_error"):
            pass
        elif report.failed:
            result.update(outcome="setup_error" if report.when == "setup" else "failed", message=_reason(report))
        elif hasattr(report, "context"):
            pass  # A subtest that did not fail.
        elif hasattr(report, "wasxfail"):
            result.update(outcome="passed" if report.passed else "skipped", message="marked as expected to fail")
        elif report.skipped:
            result.update(outcome="skipped", message=_reason(report))
        elif report.when == "call":
            result["outcome"] = "passed"
        if report.when == "teardown" and result["outcome"]:
            self.record(report.nodeid, **self.results.pop(report.nodeid))
            self.ended += 1

    def pytest_keyboard_interrupt(self) -> None:
        self.report.write("gap", "was interrupted before the end of its run")

    def pytest_sessionfinish(self, session: Any) -> None:
        for node, result in self.results.items():
            if result["outcome"]:
                self.record(node, **result)
                self.ended += 1
        # Under xdist the tests are collected in other processes.
        planned = self.planned or session.testscollected
        if self.ended < planned:
            self.report.write("gap", f"ran only {self.ended} of the {planned} tests that it collected")

    def pytest_unconfigure(self) -> None:
        self.report.close()


def _hook_pytest(probes: str, module: Any) -> None:
    prepare = getattr(module, "_prepareconfig", None)
    if prepare is None:
        return

    def counted(args: Any = None, plugins: Any = None, *more: Any, **named: Any) -> Any:
        # This asks for a JUnit report, for a pytest that the probe does not reach.
        with open(os.path.join(probes, "pytest-options"), encoding="utf-8") as file:
            options = os.environ.pop("PYTEST_ADDOPTS", "").replace(file.read(), "").strip()
        if options:
            os.environ["PYTEST_ADDOPTS"] = options
        words = sys.argv[1:] if args is None else args if isinstance(args, list) else []
        report = None if RUNS_NO_TESTS.intersection(words) else Report.begin(probes, "pytest")
        if report and ONLY_LISTS.intersection(words):
            report.close()  # A run of no tests, which a real one may follow.
            report = None
        if report is None:
            return prepare(args, plugins, *more, **named)
        try:
            return prepare(args, [*(plugins or ()), PytestPlugin(report)], *more, **named)
        except Exception as error:
            conftest = getattr(error, "path", None)
            if conftest:
                report.test(str(conftest), "", "setup_error", str(error))
            report.write("gap", "could not start")
            report.close()
            raise

    module._prepareconfig = counted


def _cases(suite: Any) -> Iterator[Any]:
    """Without iterating over a suite: one that makes its tests as it goes would be used up."""
    if hasattr(suite, "addTest"):
        for inner in getattr(suite, "_tests", ()):
            yield from _cases(inner)
    elif suite is not None:
        yield suite


def _locate(case: Any) -> Key:
    """The file and name of a test, in the form of pytest's ids."""
    kind, name = type(case), str(case.id()) if hasattr(case, "id") else str(case)
    prefix = f"{kind.__module__}.{kind.__qualname__}."
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if kind.__module__ == "unittest.loader":  # It stands for a module that was skipped or did not load.
        path = os.path.abspath(name[len(prefix) :].replace(".", os.sep) + ".py")
        return (path, "") if os.path.isfile(path) else (None, name[len(prefix) :])
    if file and name.startswith(prefix):
        return os.path.abspath(file), f"{kind.__qualname__}::{name[len(prefix) :]}"
    return None, name


def _narrow(suite: Any, wanted: set[str]) -> bool:
    """Drops the other tests from a suite, and says whether the suite itself stays."""
    if hasattr(suite, "addTest"):
        suite._tests = [inner for inner in getattr(suite, "_tests", ()) if _narrow(inner, wanted)]
        return True
    return type(suite).__module__ == "unittest.loader" or _is_wanted(_locate(suite)[1], wanted)


def _record_unittest(report: Report, planned: list[Key], started: dict[Key, None], result: Any) -> None:
    found: dict[Key, tuple[str, str]] = {}
    for case, reason in result.skipped:
        if not hasattr(case, "test_case"):  # Not a subtest.
            found[_locate(case)] = ("skipped", str(reason))
    for case, _ in result.expectedFailures:
        found[_locate(case)] = ("skipped", "marked as expected to fail")
    for case in result.unexpectedSuccesses:
        found[_locate(case)] = ("failed", "passed, but is marked as expected to fail")
    for case, trace in reversed(result.errors + result.failures):
        is_test = not type(case).__name__.endswith(("_FailedTest", "_ErrorHolder"))
        found[_locate(getattr(case, "test_case", case))] = ("failed" if is_test else "setup_error", trace)
    known = set(planned)
    for key in planned + [key for key in {**started, **found} if key not in known]:
        report.test(*key, *found.get(key, ("passed", "") if key in started else ("skipped", "did not run")))
    if result.shouldStop:
        report.write("gap", "stopped before the end of its run")


def _hook_unittest(probes: str, module: Any) -> None:
    run = module.TextTestRunner.run

    def counted(runner: Any, test: Any) -> Any:
        report = Report.begin(probes, "unittest")
        if report is None:
            return run(runner, test)
        wanted = _wanted()
        if wanted:
            _narrow(test, wanted)
        if STOP_EARLY in os.environ:
            runner.failfast = True
        if KEEP_GOING in os.environ:
            runner.failfast = False
        planned = [_locate(case) for case in _cases(test)]
        started: dict[Key, None] = {}
        make_result = runner._makeResult

        def watched() -> Any:
            result = make_result()
            start = result.startTest

            def start_test(case: Any) -> None:
                started[_locate(case)] = None
                report.write("running", _text(str(case)))
                start(case)

            result.startTest = start_test
            return result

        runner._makeResult = watched
        try:
            result = run(runner, test)
        finally:
            del runner._makeResult
        _record_unittest(report, planned, started, result)
        report.close()
        return result

    module.TextTestRunner.run = counted


def _hook_launcher(probes: str, module: Any) -> None:
    """tox, nox and hatch make up the environment of what they start, so the probe is put back in it."""
    import subprocess

    own, start = os.path.join(probes, "python"), subprocess.Popen.__init__

    def with_probe(process: Any, *args: Any, **named: Any) -> None:
        env = dict(os.environ if named.get("env") is None else named["env"])
        entries = [entry for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry not in ("", own)]
        env["PYTHONPATH"] = os.pathsep.join([own, *entries])
        start(process, *args, **{**named, "env": env})

    if not Report.is_nested():
        setattr(subprocess.Popen, "__init__", with_probe)  # noqa: B010


def hook(probes: str, module: Any) -> None:
    """Takes one of `RUNNER_MODULES`, just after it has loaded."""
    hooks = {"_pytest.config": _hook_pytest, "unittest.runner": _hook_unittest}
    hooks.get(module.__name__, _hook_launcher)(probes, module)
