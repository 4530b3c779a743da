"""Runs tests under the tally, and turns what it finds into their outcomes."""

from __future__ import annotations

from contextlib import ExitStack, nullcontext
from typing import Any, Generator

import pytest
from _pytest.logging import caplog_records_key
from _pytest.runner import runtestprotocol

from .. import recording
from ..errors import Error
from ..labels import phase
from . import is_marked, markers, tally
from .hungriest import Hungriest
from .leaks import Leaks
from .limit import Limit


class _Test:
    def __init__(self, item: pytest.Item) -> None:
        self.item = item
        self.limit: Limit | None = None
        self.leaks: Leaks | None = None
        self.mistake = ""  # in a marker
        self.own_fixtures = {"request"}
        self.awaits_search = False
        try:
            limit, allowed = markers.limit_of(item), markers.leak_allowed_to(item)
            self.limit = None if limit is None else Limit(limit, getattr(item, "originalname", item.name))
            self.leaks = None if allowed is None else Leaks(allowed)
        except ValueError as error:
            self.mistake = str(error)

    def search_for_leaks(self) -> None:
        if not self.awaits_search or not self.leaks:
            return
        self.awaits_search = False
        # pytest lets go of these a moment later.
        fixtures = getattr(self.item, "funcargs", {})
        for name in self.own_fixtures:
            fixtures.pop(name, None)
        for records in self.item.stash.get(caplog_records_key, {}).values():
            records.clear()
        instance = getattr(self.item, "_instance", None)
        self.leaks.find_holders({"fixture: ": dict(fixtures), f"{self.item.name}: ": {"self": instance}})

    def check(self) -> None:
        """Raises pytest's failure, or an Error if it cannot be known whether the markers hold."""
        if not recording.is_active():
            raise Error(
                "run pytest with --gpumemtrace, or with --gpumemtrace-simulate=1x24GiB if there is no GPU"
            )
        if recording.has_lost_events():
            raise Error(
                "the recording has lost events or has stopped, or this is a fork of a recorded process"
            )
        if not recording.has_begun():
            raise Error("no GPU was used; if this machine has none, try --gpumemtrace-simulate=1x24GiB")
        reading = tally.Reading()
        if reading.misses_tensors:
            raise Error("PyTorch's tensors are not being reported; `gpumemtrace doctor` may tell why")
        breaches = [
            self.limit.breach(reading.peak()) if self.limit else None,
            self.leaks.breach() if self.leaks else None,
        ]
        if any(breaches):
            pytest.fail("\n\n".join(filter(None, breaches)), pytrace=False)


class Runner:
    NAME = "gpumemtrace-runner"

    def __init__(self, config: pytest.Config) -> None:
        self._hungriest: Hungriest | None = config.pluginmanager.get_plugin(Hungriest.NAME)
        self._test: _Test | None = None

    @pytest.hookimpl(hookwrapper=True, specname="pytest_runtest_protocol")
    def pytest_runtest_protocol_around(self, item: pytest.Item) -> Generator[None, Any, None]:
        if not self._hungriest and not is_marked(item):
            yield
            return
        self._test = test = _Test(item)
        with ExitStack() as stack:
            stack.enter_context(phase(item.name))
            stack.enter_context(tally.counting())
            if test.limit:
                stack.enter_context(test.limit.watching())
            yield
            self._test = None
            if self._hungriest:
                self._hungriest.add(item.nodeid)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        """A leak shows only after the teardown, so a marked test's reports wait until then."""
        if not self._test or not is_marked(item):
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        for report in reports:
            is_checked = report.when == "call" and report.passed or _is_unexpected_pass(report)
            item.ihook.pytest_runtest_logreport(report=_checked(self._test, report) if is_checked else report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        if self._test and self._test.mistake:
            pytest.fail(self._test.mistake, pytrace=False)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None, Any, None]:
        """A fixture that tests share is none of theirs."""
        is_shared = fixturedef.scope != "function"
        if self._test and not is_shared:
            self._test.own_fixtures.add(fixturedef.argname)
        with tally.paused() if is_shared else nullcontext():
            yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        yield
        if self._test and call.when == "call":
            self._test.awaits_search = call.excinfo is None
            if self._test.limit:
                self._test.limit.search_at_return()

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, Any, None]:
        """The test's own fixtures end first. Shared ones may end next, and would take a leak along."""
        test = self._test
        with ExitStack() as stack:

            def after_own_fixtures() -> None:
                if test and test is self._test:
                    test.search_for_leaks()
                    stack.enter_context(tally.paused())

            if test and test.awaits_search and item.parent:
                item.parent.addfinalizer(after_own_fixtures)
            yield
            after_own_fixtures()


def _is_unexpected_pass(report: pytest.TestReport) -> bool:
    return report.when == "call" and str(report.longrepr).startswith("[XPASS(strict)]")


def _checked(test: _Test, report: pytest.TestReport) -> pytest.TestReport:
    call = pytest.CallInfo.from_call(test.check, "call", reraise=KeyboardInterrupt)
    if call.excinfo is None:
        return report
    if isinstance(call.excinfo.value, (Error, OSError)):
        vars(report)["gpu_unchecked"] = str(call.excinfo.value)
        return report
    # Through the hook, so that xfail and other plugins have their say.
    call.start, call.stop, call.duration = report.start, report.stop, report.duration
    failure: pytest.TestReport = test.item.ihook.pytest_runtest_makereport(item=test.item, call=call)
    return failure
