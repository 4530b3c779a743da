"""Each thread's `no_grad` is seen, wherever a version of PyTorch keeps it."""

import pytest
from support import JOBS, MIB, PYTHON, record, write_job
from torch_outline import write_outline

EXTENSION = """
    namespace c10 {
    struct AutogradState { MEMBERS; static AutogradState& get_tls_state(); };
    struct GradMode { static bool is_enabled(); static void set_enabled(bool); };
    }
    static thread_local c10::AutogradState state;
    static int questions;
    c10::AutogradState& c10::AutogradState::get_tls_state() { return state; }
    bool c10::GradMode::is_enabled() { return ++questions, state.flag == ON; }
    void c10::GradMode::set_enabled(bool is_on) { state.flag = is_on ? ON : !ON; }
    extern "C" void set_enabled(bool is_on) { c10::GradMode::set_enabled(is_on); }
    extern "C" bool is_enabled() { return state.flag == ON; }
    extern "C" int count_questions() { return questions; }
    extern "C" void PyInit__C() {}
"""
JOB = """
    import ctypes, json, threading
    import driver, torch

    def allocate(size, is_enabled):
        extension.set_enabled(is_enabled)
        for _ in range(20):
            driver.allocate(size * driver.MIB)

    def on_another_thread():
        driver.start()
        allocate(2, not at_first)
        allocate(4, at_first)

    extension = ctypes.CDLL(f"{torch.__path__[0]}/_C.so")
    extension.is_enabled.restype = ctypes.c_bool
    at_first = extension.is_enabled()
    driver.start()
    allocate(6, at_first)
    thread = threading.Thread(target=on_another_thread)
    thread.start()
    thread.join()
    allocate(8, not at_first)
    print(json.dumps([at_first, extension.count_questions()]))
"""


@pytest.mark.parametrize(
    ("members", "on", "at_first", "is_read_in_place"),
    [
        ("bool flag = true", 1, True, True),
        ("long more[3] = {-1}; bool before : 1 = true, flag : 1 = false, after : 1 = true", 1, False, True),
        ("bool flag = false", 0, True, False),
        ("char more[100]; bool flag = true", 1, True, False),
    ],
)
def test_layouts(tmp_path, members, on, at_first, is_read_in_place):
    write_outline(tmp_path, extension=f"    #define MEMBERS {members}\n    #define ON {on}{EXTENSION}")
    run = record(tmp_path / "trace", PYTHON, write_job(tmp_path, JOB), env={"PYTHONPATH": str(JOBS)})
    in_evaluation = run.query(
        "SELECT allocated_bytes FROM sites JOIN phases ON phases.id = phase "
        "WHERE category = 'eval' AND layer = 'driver' ORDER BY 1"
    )
    assert in_evaluation == [(20 * size * MIB,) for size in ((2, 8) if at_first else (4, 6))]
    assert run.printed[0] == at_first
    assert (run.printed[1] < 20) == is_read_in_place
