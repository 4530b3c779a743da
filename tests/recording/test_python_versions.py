"""Stacks equal the interpreter's own, in this Python and in each that `make pythons` has installed."""

import pytest
from interpreters import interpreter, names
from support import JOBS, execute, record, write_job
from torch_outline import write_outline


@pytest.fixture(scope="module")
def outline(tmp_path_factory):
    return write_outline(tmp_path_factory.mktemp("outline"))


@pytest.mark.parametrize("name", ["own", *names("static", "dynamic", "local")])
def test_stacks(tmp_path, outline, name):
    python, environment = interpreter(name, tmp_path), {"PYTHONPATH": str(outline)}
    run = record(tmp_path, python, JOBS / "python_stacks.py", flags=["--full"], env=environment)
    rows = run.query(
        "SELECT stacks.id, parent, file, function, line FROM stacks JOIN frames ON frames.id = frame"
    )
    nodes = {node: (parent, frame) for node, parent, *frame in rows}

    def frames_of(node):
        return [nodes[node][1], *frames_of(nodes[node][0])] if node else []

    stacks = dict(
        run.query("SELECT bytes, stack FROM events JOIN sites ON sites.id = site AND layer = 'driver'")
    )
    assert {str(size): frames_of(stack)[1:] for size, stack in stacks.items()} == run.printed
    # Specialising a call must not make a new stack of it.
    repeated = {stacks[int(size)] for size, frames in run.printed.items() if frames[0][1] == "测量"}
    assert len(repeated) == 1
    assert run.query("SELECT allocations FROM sites WHERE stack = ?", *repeated) == [(100,)]


def test_a_native_thread_gives_up_its_state_with_a_greenlet_in_a_watched_call(tmp_path, outline):
    helper = """
        #include <pthread.h>
        static void* run(void* works) {
          for (void (**work)(void) = works; *work; ++work) (*work)();
          return 0;
        }
        int cuMemAlloc_v2(unsigned long long*, unsigned long);
        void allocate(void) { cuMemAlloc_v2(&(unsigned long long){0}, 4096); }
        void run_on_a_thread(void* works) {
          pthread_t thread;
          pthread_create(&thread, 0, run, works);
          pthread_join(thread, 0);
        }
    """
    source = """
        import ctypes, sys
        import driver, torch
        from greenlet import getcurrent, greenlet

        class Pauses(torch.nn.Module):
            def forward(self):
                getcurrent().parent.switch()

        @ctypes.CFUNCTYPE(None)
        def abandon():
            driver.start()
            kept.append(greenlet(lambda: Pauses()()))
            kept[0].switch()

        kept, helper = [], ctypes.CDLL(sys.argv[1])
        works = [ctypes.cast(work, ctypes.c_void_p) for work in (abandon, helper.allocate, None)]
        helper.run_on_a_thread((ctypes.c_void_p * 3)(*works))
    """
    library = tmp_path / "helper.so"
    execute("cc", "-shared", "-fPIC", write_job(tmp_path, helper, "helper.c"), "-o", library)
    # What is freed is overwritten.
    tunables = "glibc.malloc.tcache_count=0:glibc.malloc.perturb=165"
    environment = {"PYTHONPATH": f"{outline}:{JOBS}", "GLIBC_TUNABLES": tunables}
    job = write_job(tmp_path, source)
    run = record(tmp_path / "trace", interpreter("own", tmp_path), job, library, env=environment)
    assert run.query("SELECT live_bytes, stack FROM sites WHERE layer = 'driver'") == [(4096, 0)]
