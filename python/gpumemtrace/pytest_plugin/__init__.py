"""The pytest plugin. docs/reference/pytest.md is the guide.

Every run of pytest loads this file, so the rest waits until it is asked for.
"""

from __future__ import annotations

import pytest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace
    from typing import Iterator

LIMIT, NO_LEAKS = "limit_gpu_memory", "no_gpu_leaks"


def is_asked_for(options: Namespace) -> bool:
    return bool(options.gpumemtrace) or options.gpumemtrace_simulate is not None


def is_marked(item: pytest.Item) -> bool:
    return any(marker.name in (LIMIT, NO_LEAKS) for marker in item.iter_markers())


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("gpumemtrace", "GPU memory")
    group.addoption(
        "--gpumemtrace",
        action="store_true",
        help="record GPU memory: check the markers, and list the hungriest tests",
    )
    group.addoption(
        "--gpumemtrace-simulate", metavar="GPUS", help="the same on simulated GPUs, such as 1x24GiB"
    )
    group.addoption(
        "--gpumemtrace-top", type=int, default=10, metavar="N", help="how many tests to list (default: 10)"
    )


# Before output is captured, and before a conftest.py can use the GPU.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Iterator[None]:
    if is_asked_for(early_config.known_args_namespace):
        from .start import arrange_recording

        arrange_recording(early_config.known_args_namespace.gpumemtrace_simulate)
    yield


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"{LIMIT}(size): fail if the test takes more than this on a GPU, such as '2 GiB'"
    )
    config.addinivalue_line(
        "markers", f"{NO_LEAKS}(allow=0): fail if GPU memory that the test allocates outlives it"
    )
    if is_asked_for(config.option):
        from .hungriest import Hungriest
        from .start import check_recording

        check_recording(config.option.gpumemtrace_simulate)
        config.pluginmanager.register(Hungriest(config), Hungriest.NAME)


def pytest_collection_finish(session: pytest.Session) -> None:
    if is_asked_for(session.config.option) or any(map(is_marked, session.items)):
        from .runner import Runner

        if not session.config.pluginmanager.has_plugin(Runner.NAME):
            session.config.pluginmanager.register(Runner(session.config), Runner.NAME)


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    # From the reports, since under xdist this process collects nothing.
    reports = [report for group in terminalreporter.stats.values() for report in group]
    causes = [cause for cause in (getattr(report, "gpu_unchecked", None) for report in reports) if cause]
    for cause in dict.fromkeys(causes):
        count = causes.count(cause)
        line = f"gpumemtrace: GPU memory was NOT CHECKED in {count} marked test{'s' * (count != 1)}: {cause}"
        terminalreporter.write_line(line, yellow=True, bold=True)
