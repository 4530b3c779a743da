"""The interpreter's shutdown is told from the job's work, and frees nothing that a hook is reading."""

import pytest
from interpreters import interpreter, names
from support import JOBS, execute, record, write_job

JOB = """
    import ctypes, threading
    import driver

    def work():
        driver.start()
        ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_void_p
        state = ctypes.c_void_p(ctypes.pythonapi.PyThreadState_Get())
        stall.allocate_slowly(driver.cuda.cuMemAlloc_v2, ctypes.c_size_t(4096), state)

    stall = ctypes.CDLL(None)
    threading.Thread(target=work, daemon=True).start()
    assert stall.wait_for_stall()
"""


@pytest.fixture(scope="module")
def stall(tmp_path_factory):
    library = tmp_path_factory.mktemp("stall") / "stall.so"
    execute("cc", "-shared", "-fPIC", JOBS / "stalled_reader.c", "-ldl", "-o", library)
    return library


@pytest.mark.parametrize("name", ["own", *names("static")])
def test_the_job_ends_well_while_a_thread_is_reading_its_frames(tmp_path, stall, name):
    job = write_job(tmp_path, JOB)
    # Python's debugging allocator overwrites what is freed.
    environment = {"PYTHONPATH": str(JOBS), "PYTHONMALLOC": "debug", "LD_PRELOAD": str(stall)}
    run = record(tmp_path / "trace", interpreter(name, tmp_path), job, env=environment)
    assert run.query("SELECT live_bytes FROM sites WHERE layer = 'driver'") == [(4096,)]


@pytest.mark.parametrize("name", ["own", *names("static")])
def test_what_the_job_held_at_its_end_counts_as_live(tmp_path, name):
    source = """
        import atexit, os
        import driver

        class Owner:
            def __del__(self, free=driver.cuda.cuMemFree_v2, write=os.write):
                write(1, b"%d" % free(self.block))

        driver.start()
        atexit.register(driver.free, driver.allocate(4096))
        owner = Owner()
        owner.block = driver.allocate(8192)
    """
    job = write_job(tmp_path, source)
    run = record(tmp_path / "trace", interpreter(name, tmp_path), job, env={"PYTHONPATH": str(JOBS)})
    assert run.printed == 0
    assert run.query("SELECT live_bytes FROM sites WHERE layer = 'driver' ORDER BY id") == [(0,), (8192,)]
