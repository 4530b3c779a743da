"""A job may read or copy its own trace while that is being written."""

from support import JOBS, PYTHON, record, write_job

JOB = """
    import glob, os, sqlite3, time
    from contextlib import closing
    import driver, waiting

    def allocate(depth):
        return allocate(depth - 1) if depth else driver.allocate(4096)

    driver.start()
    allocate(0)
    waiting.wait_until(lambda: waiting.trace_has("SELECT * FROM sites"))
    (path,) = glob.glob(f"{os.environ['GPUMEMTRACE_OUTPUT']}*.db")
    for depth in range(1, 200):
        allocate(depth)
        until = time.monotonic() + 0.02
        while time.monotonic() < until:
            open(path).close()
            with closing(sqlite3.connect(path, timeout=60)) as database:
                database.execute("SELECT count(*) FROM sites").fetchall()
"""


def test_no_commit_is_rolled_back(tmp_path):
    run = record(tmp_path / "trace", PYTHON, write_job(tmp_path, JOB), env={"PYTHONPATH": str(JOBS)})
    assert run.query("PRAGMA integrity_check") == [("ok",)]
    assert run.query("SELECT count(*) FROM sites WHERE allocated_bytes = 4096") == [(200,)]
    assert run.summary["devices"][0]["driver"]["allocations"] == 200
