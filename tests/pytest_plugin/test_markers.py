"""The markers and the list of the hungriest tests, in a pytest of its own on the simulator."""

import re
import textwrap

import pytest
from support import JOBS, line_of

WITH_TORCH = """
    import pytest
    import torch

    CACHE = []

    def mib(count):
        return torch.empty(count << 20, dtype=torch.uint8, device="cuda")

    @pytest.fixture(scope="module")
    def shared():
        return mib(200)

    @pytest.fixture
    def own():
        return mib(8)

    @pytest.mark.limit_gpu_memory("64 MiB")
    def test_exactly_at_its_limit(shared):
        mib(64)

    @pytest.mark.limit_gpu_memory("64 MiB")
    def test_over_its_limit():
        batches = []
        for _ in range(5):
            batches.append(torch.empty(20 << 20, dtype=torch.uint8, device="cuda"))  # hungry

    @pytest.mark.limit_gpu_memory("1 MiB")
    @pytest.mark.no_gpu_leaks
    def test_over_with_its_last_block():
        only = mib(2)

    @pytest.mark.no_gpu_leaks
    def test_leaks():
        CACHE.append(torch.empty(12 << 20, dtype=torch.uint8, device="cuda"))  # leak

    @pytest.mark.no_gpu_leaks(allow="12 MiB")
    def test_leaks_what_is_allowed():
        CACHE.append(mib(12))

    @pytest.mark.no_gpu_leaks
    def test_fixtures_cycles_and_workspaces_are_no_leak(own, shared):
        cycle = [mib(4)]
        cycle.append(cycle)
        torch.ones(64, 64, device="cuda") @ torch.ones(64, 64, device="cuda")
"""

WITH_DRIVER = """
    import driver
    import pytest

    @pytest.fixture(autouse=True)
    def context():
        driver.start()

    @pytest.mark.parametrize("size", [2, 4, 32])
    @pytest.mark.limit_gpu_memory("16MiB")
    def test_size(size):
        driver.free(driver.allocate(size * driver.MIB))
"""


@pytest.fixture
def run(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(JOBS))
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)

    def run_pytest(source, *flags):
        (pytester.path / "test_job.py").write_text(textwrap.dedent(source))
        return pytester.runpytest_subprocess(*flags)

    return run_pytest


def hungriest(result):
    section = result.stdout.str().split("hungriest tests")[1].split("\n=")[0]
    return re.findall(r"([\d.]+ \w+) .*test_job\.py::(\S+)", section)


def test_a_breach_fails_with_its_line_and_holder(run, pytester):
    result = run(WITH_TORCH, "--gpumemtrace-simulate=1x4GiB", "--gpumemtrace-top=2")
    result.assert_outcomes(passed=3, failed=3)
    hungry, leak = (line_of(pytester.path / "test_job.py", marker) for marker in ("hungry", "leak"))
    result.stdout.fnmatch_lines(
        [
            "*test_over_its_limit*",
            "* 100 MiB *GPU 0* 36.0 MiB * 64.0 MiB*",
            "*batches*",
            f"*test_job.py:{hungry} *",
            "*2.00 MiB  test_over_with_its_last_block(): only",
            "*test_leaks*",
            "*left 12.0 MiB *",
            "*CACHE*",
            f"*test_job.py:{leak} *",
        ]
    )
    assert set(re.findall(r"left ([\d.]+ MiB)", result.stdout.str())) == {"12.0 MiB"}
    assert hungriest(result) == [
        ("100 MiB", "test_over_its_limit"),
        ("64.0 MiB", "test_exactly_at_its_limit"),
    ]
    assert not list(pytester.path.rglob("*.db"))


def test_under_xdist_the_workers_results_are_joined(run):
    result = run(WITH_DRIVER, "--gpumemtrace-simulate=1x4GiB", "-n2")
    result.assert_outcomes(passed=2, failed=1)
    assert [name for _, name in hungriest(result)] == ["test_size[32]", "test_size[4]", "test_size[2]"]


def test_unrecorded_tests_run_and_are_said_to_be_unchecked(run):
    result = run("import pytest\n@pytest.mark.no_gpu_leaks\ndef test_it(): pass", "--strict-markers")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["*NOT CHECKED* 1 *--gpumemtrace*"])


def test_a_mistyped_size_is_named(run):
    result = run(
        "import pytest\n@pytest.mark.limit_gpu_memory('2 gigs')\ndef test_it(): pass", "--gpumemtrace"
    )
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*limit_gpu_memory: *2 gigs*"])
