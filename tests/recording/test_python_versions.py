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
        import ctypes, sys, tracemalloc
        import driver, torch
        from greenlet import getcurrent, greenlet

        tracemalloc.start()
        driver.start()
        tracemalloc.stop()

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


def test_no_stack_is_read_beyond_the_start_of_a_greenlet(tmp_path):
    """What lies there is left over from its parent, which has since run on."""
    source = """
        import random
        import driver
        from greenlet import getcurrent, greenlet

        class Through:
            def __call__(self, work, *args):
                return work(*args)

        def act(depth):
            for _ in range(2):
                choice = chance.randrange(5 if depth < 5 else 1)
                if choice == 0:
                    driver.free(driver.allocate(4096))
                    count[0] += 1
                elif choice == 1:
                    Through()(act, depth + 1)
                elif choice == 2:
                    list(map(act, [depth + 1]))
                elif choice == 3 and len(tasks) < 300:
                    tasks.append(greenlet(act, main))
                    tasks[-1].switch(0)
                else:
                    chance.choice([main, *filter(None, tasks)]).switch()

        driver.start()
        chance, main, tasks, count = random.Random(1), getcurrent(), [], [0]
        while count[0] < 1000:
            act(0)
        print(count[0])
    """
    job = write_job(tmp_path, source)
    run = record(tmp_path / "trace", interpreter("own", tmp_path), job, env={"PYTHONPATH": str(JOBS)})
    query = """
        SELECT sum(allocations) FROM sites JOIN stacks ON stacks.id = native_stack
        WHERE layer = 'driver' AND stack != 0 AND parent != 0
    """
    assert run.query(query) == [(run.printed,)]


def test_a_greenlet_without_python_frames_has_a_native_stack_that_ends_at_its_start(tmp_path):
    source = """
        import ctypes
        import driver
        from greenlet import greenlet

        driver.start()
        greenlet(driver.cuda.cuMemAlloc_v2).switch(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(4096))
    """
    job = write_job(tmp_path, source)
    run = record(tmp_path / "trace", interpreter("own", tmp_path), job, env={"PYTHONPATH": str(JOBS)})
    query = """
        WITH RECURSIVE outwards(id) AS (
            SELECT native_stack FROM sites WHERE layer = 'driver'
            UNION SELECT parent FROM stacks JOIN outwards USING (id))
        SELECT file FROM outwards JOIN stacks USING (id) JOIN frames ON frames.id = frame WHERE parent = 0
    """
    ((outermost,),) = run.query(query)
    assert "/_greenlet." in outermost


@pytest.mark.parametrize("name", [name for name in names("static") if name.startswith("3.14-")])
def test_lines_of_a_subinterpreter_are_not_taken_for_each_other(tmp_path, outline, name):
    source = '''
        import _interpreters, driver, torch

        SCRIPT = """if True:
            import ctypes
            allocate, address = ctypes.CDLL("libcuda.so.1").cuMemAlloc_v2, ctypes.byref(ctypes.c_uint64())
            def first(): allocate(address, ctypes.c_size_t(1024))
            def second(): allocate(address, ctypes.c_size_t(2048))
            first()
            second()
        """

        class Embeds(torch.nn.Module):
            def forward(self):
                other = _interpreters.create("legacy")
                assert not _interpreters.run_string(other, SCRIPT)
                _interpreters.destroy(other)

        driver.start()
        Embeds()()
    '''
    python, environment = interpreter(name, tmp_path), {"PYTHONPATH": f"{outline}:{JOBS}"}
    run = record(tmp_path / "trace", python, write_job(tmp_path, source), env=environment)
    query = """
        SELECT function, live_bytes FROM sites
        JOIN stacks ON stacks.id = stack JOIN frames ON frames.id = frame WHERE layer = 'driver'
    """
    assert run.query(query) == [("forward", 3072)]
