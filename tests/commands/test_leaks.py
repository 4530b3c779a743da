"""`gpumemtrace leaks`, and suppressions."""

import pytest
from json_schema import checked
from support import MIB, NO_LEAK, figures_in, line_of, lines_with, record_source, tool

JOB = """
    import driver

    kept = []

    def warm_cache():
        for _ in range(20):
            driver.free(driver.allocate(driver.MIB))
            kept.append(driver.allocate(2 * driver.MIB))  # cache

    def log_images():
        for _ in range(20):
            driver.free(driver.allocate(driver.MIB))
            kept.append(driver.allocate(4 * driver.MIB))

    driver.start()
    warm_cache()
    log_images()
"""


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return record_source(tmp_path_factory.mktemp("leaks"), JOB).folder


def leaks(trace, folder, text, *flags, status):
    path = folder / "known.supp"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return tool("leaks", *flags, "--suppressions", path, trace, status=status)


def test_exit_status_is_1_with_a_leak_and_0_without(trace, tmp_path):
    printed = tool("leaks", trace, status=1).stdout
    assert printed.startswith("LEAK")
    headlines = [figures_in(line) for line in lines_with(printed, "LEAK", "driver", "iteration")]
    assert headlines == [["0", "4.00 MiB", "80.0 MiB", "20"], ["0", "2.00 MiB", "40.0 MiB", "20"]]
    assert printed.index("in log_images") < printed.index("in warm_cache")
    healthy = record_source(tmp_path, "import driver; driver.start(); driver.allocate(driver.MIB)")
    assert tool("leaks", healthy.folder).stdout.startswith(NO_LEAK)


def test_a_suppression_hides_its_own_leak_and_says_what_matched(trace, tmp_path):
    found = checked(
        "Leaks", leaks(trace, tmp_path, "leak:^warm_*e$\nleak:elsewhere\n", "--json", status=1).stdout
    )
    assert [finding["bytes_per_iteration"] for finding in found["findings"]] == [4 * MIB]
    assert found["suppressions"] == [
        {"pattern": "^warm_*e$", "stacks": 1, "bytes": 40 * MIB},
        {"pattern": "elsewhere", "stacks": 0, "bytes": 0},
    ]


@pytest.mark.parametrize(
    ("pattern", "stacks"),
    [
        ("job.py:{line}", 1),
        ("./job.py:{line} in warm_cache", 1),
        ("job.py:{line} in log_images", 0),
        ("job.py:1", 0),
        ("driver.py:{line}", 0),
    ],
)
def test_a_suppression_of_one_line(trace, tmp_path, pattern, stacks):
    pattern = pattern.format(line=line_of(trace.parent / "job.py", "cache"))
    found = checked("Leaks", leaks(trace, tmp_path, f"leak:{pattern}", "--json", status=1).stdout)
    assert found["suppressions"] == [{"pattern": pattern, "stacks": stacks, "bytes": stacks * 40 * MIB}]


@pytest.mark.parametrize(
    "text",
    [
        "leak:warm_cache\nleak:log_images",
        "\ufeff# known\r\n\r\n  leak:warm_cache  \r\nleak: log_images\r\n",
        "leak:warm_cache\rleak:log_images\r",
        "leak:warm_cache  # until 2.1\nleak:log_images\t#4 in the tracker\n",
    ],
)
def test_files_as_people_save_them(trace, tmp_path, text):
    printed = leaks(trace, tmp_path, text, status=0).stdout
    assert "40.0 MiB      1 stack  leak:warm_cache\n    80.0 MiB      1 stack  leak:log_images\n" in printed


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("leak:a\nwarm_cache\n", ("known.supp:2:", "leak:PATTERN", "'warm_cache'")),
        ("leak:\n", ("known.supp:1:", "leak:PATTERN")),
        ("leak:a\n".encode("utf-16"), ("UTF-8",)),
        pytest.param("#" * (MIB + 1), ("1 MiB",), id="too large"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(trace, tmp_path, text, cause):
    assert lines_with(leaks(trace, tmp_path, text, status=2).stderr, *cause)


def test_a_missing_file(trace, tmp_path):
    assert "No such file" in tool("leaks", "--suppressions", tmp_path / "none", trace, status=2).stderr
