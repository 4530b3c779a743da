"""A job with more stacks than the recorder keeps whole."""

from support import JOBS, MIB, line_of, lines_with, record_source

JOB = """
    from driver import MIB, allocate, free, start

    def along(path, forks, work):
        if not forks:
            return work()
        if path & 3 == 0:
            return along(path >> 2, forks - 1, work)
        if path & 3 == 1:
            return along(path >> 2, forks - 1, work)
        if path & 3 == 2:
            return along(path >> 2, forks - 1, work)
        return along(path >> 2, forks - 1, work)

    def use():
        free(allocate(512))

    def keep():
        return allocate(2 * MIB)  # leak

    start()
    first = allocate(512)
    for path in range(70_000):
        along(path, 9, use)
    for step in range(40_000):
        along(step, 9, use if step % 1000 else keep)
"""


def test_a_leak_that_begins_after_the_tree_is_full_has_its_line(tmp_path):
    # As a library, the driver's helpers are no lines of the user's.
    library = tmp_path / "site-packages"
    library.symlink_to(JOBS)
    env = {"PYTHONPATH": str(library), "GPUMEMTRACE_NVML": "0", "GPUMEMTRACE_CUPTI": "0"}
    recording = record_source(tmp_path, JOB, env=env)
    assert lines_with(recording.stderr, "too many", " stacks")
    assert recording.query("SELECT sum(allocations) FROM sites WHERE layer = 'driver'") == [(110_001,)]
    (leak,) = recording.summary["findings"]
    assert (leak["verdict"], leak["bytes"]) == ("leak", 80 * MIB)
    assert leak["locations"][0]["line"] == line_of(tmp_path / "job.py", "leak")
