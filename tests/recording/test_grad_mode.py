"""Each thread's `no_grad` is seen."""

from support import JOBS, MIB, PYTHON, record, write_job
from torch_outline import write_outline

EXTENSION = """
    namespace c10 { struct GradMode { static bool is_enabled(); }; }
    static thread_local bool flag = true;
    bool c10::GradMode::is_enabled() { return flag; }
    extern "C" void set_enabled(bool is_on) { flag = is_on; }
    extern "C" void PyInit__C() {}
"""
JOB = """
    import ctypes, threading
    import driver, torch

    def allocate(size, is_enabled):
        extension.set_enabled(is_enabled)
        for _ in range(20):
            driver.allocate(size * driver.MIB)

    def on_another_thread():
        driver.start()
        allocate(2, False)
        allocate(4, True)

    extension = ctypes.CDLL(f"{torch.__path__[0]}/_C.so")
    driver.start()
    allocate(6, True)
    thread = threading.Thread(target=on_another_thread)
    thread.start()
    thread.join()
    allocate(8, False)
"""


def test_threads_have_modes_of_their_own(tmp_path):
    write_outline(tmp_path, extension=EXTENSION)
    run = record(tmp_path / "trace", PYTHON, write_job(tmp_path, JOB), env={"PYTHONPATH": str(JOBS)})
    in_evaluation = run.query(
        "SELECT allocated_bytes FROM sites JOIN phases ON phases.id = phase "
        "WHERE category = 'eval' AND layer = 'driver' ORDER BY 1"
    )
    assert in_evaluation == [(20 * size * MIB,) for size in (2, 8)]
