"""A job's output and exit status are the same with and without us."""

import random

import pytest
from support import JOBS, LIBRARY, MIB, PYTHON, execute, on_gpus, record_source, summarise, write_job

QUIET = {"GPUMEMTRACE_QUIET": "1", "PYTHONPATH": str(JOBS)}


def outcome(folder, command, *preloads):
    environment = {**QUIET, "LD_PRELOAD": " ".join(map(str, preloads))}
    result = execute(*on_gpus(), *command, cwd=folder, env=environment, status=None)
    return result.returncode, result.stdout, result.stderr


@pytest.mark.parametrize(
    ("name", "status", "ended"),
    [
        ("lookups", 0, "exit"),
        ("children", 6, "exit"),
        ("replaced", 0, "killed"),
        ("signals", 14, "exit"),
        ("waiting", 0, "exit"),
        ("outliving", 0, "exit"),
        ("leaving", 10, "exit"),
    ],
)
def test_hazard(tmp_path, hazards, name, status, ended):
    bare = outcome(tmp_path, [hazards, name])
    assert bare[0] == status
    assert outcome(tmp_path, [hazards, name], LIBRARY) == bare
    (trace,) = tmp_path.glob("*.db")
    assert summarise(trace)["processes"][0]["ended"] == ended


@pytest.mark.parametrize("allocator", ["libjemalloc.so.2", "libtcmalloc.so.4"])
@pytest.mark.parametrize("name", ["lookups", "children"])
def test_beside_another_allocator(tmp_path, hazards, allocator, name):
    bare = outcome(tmp_path, [hazards, name], allocator)
    assert bare[2] == "" and (name != "lookups" or f"/{allocator} 0" in bare[1])
    assert outcome(tmp_path, [hazards, name], allocator, LIBRARY) == bare
    assert outcome(tmp_path, [hazards, name], LIBRARY, allocator) == bare
    devices = [device for trace in tmp_path.glob("*.db") for device in summarise(trace)["devices"]]
    assert [device["driver"]["peak_bytes"] >= MIB for device in devices] == [True] * 2


def test_closing_every_descriptor_at_any_moment(tmp_path, hazards):
    moments = random.Random(0)
    for number in range(6):
        (folder := tmp_path / str(number)).mkdir()
        command = [hazards, "closing", moments.randrange(200_000)]
        assert outcome(folder, command, LIBRARY)[0] == 0
        assert [path.read_bytes() for path in folder.glob("own*")] == [b"own"] * 40


def test_closing_the_low_descriptors_leaves_the_recording_on(tmp_path, hazards):
    assert outcome(tmp_path, [hazards, "closing_low"], LIBRARY) == (0, "", "")
    assert [path.read_bytes() for path in tmp_path.glob("own*")] == [b"own"] * 40
    assert summarise(tmp_path)["devices"][0]["driver"]["allocations"] == 11


def test_a_file_in_the_place_of_stderr_gets_no_verdict(tmp_path):
    source = """
        import ctypes, driver, os
        driver.start()
        os.close(2)
        assert os.open("own", os.O_RDWR | os.O_CREAT) == 2
        assert driver.cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(2**40)) == 2
        raise SystemExit(3)
    """
    variables = {"LD_PRELOAD": str(LIBRARY), "PYTHONPATH": str(JOBS)}
    execute(*on_gpus(), PYTHON, write_job(tmp_path, source), cwd=tmp_path, env=variables, status=3)
    assert (tmp_path / "own").read_text() == ""
    assert summarise(tmp_path)["findings"]


def test_programs_that_only_inherit_us(tmp_path):
    write_job(tmp_path, "int main(void) { return 3; }", "small.c")
    script = "cc small.c -o small && ./small; echo $?; ls /proc/$$/task | wc -l; ls /proc/self/fd; rm small"
    result = execute("bash", "-c", script, cwd=tmp_path, env={"LD_PRELOAD": str(LIBRARY)})
    assert (result.stdout.split(), result.stderr) == (["3", "1", "0", "1", "2", "3"], "")
    assert [path.name for path in tmp_path.iterdir()] == ["small.c"]


def test_a_launcher_that_has_loaded_pytorch(tmp_path):
    torchrun = [
        PYTHON,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--no-python",
    ]
    command = [*on_gpus(), *torchrun, "sh", "-c", "cat /proc/$PPID/task/*/comm"]
    result = execute(*command, cwd=tmp_path, env={"LD_PRELOAD": str(LIBRARY)})
    assert result.stdout and "gpumem" not in result.stdout + result.stderr
    assert list(tmp_path.iterdir()) == []


def test_ssh_which_closes_descriptors_and_forks(tmp_path):
    command = ["ssh", "-F", "none", "-o", "ProxyCommand=sh -c 'read banner'", "no-host.invalid"]
    bare = outcome(tmp_path, command)
    assert outcome(tmp_path, command, LIBRARY) == bare and "closed" in bare[2]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.gpu
def test_workers_sqlite_and_exceptions_in_a_pytorch_job(tmp_path):
    source = """
        import os, sqlite3, time, torch

        class OurThreads(torch.utils.data.Dataset):
            def __len__(self):
                return 2

            def __getitem__(self, index):
                tasks = os.listdir("/proc/self/task")
                return sum(open(f"/proc/self/task/{task}/comm").read().startswith("gpumem") for task in tasks)

        def refuse(gradient):
            raise KeyError("from a hook")

        weights = torch.ones(4, device="cuda", requires_grad=True)
        deadline = time.monotonic() + 60
        while OurThreads()[0] < 5 and time.monotonic() < deadline:  # a thread names itself once it runs
            time.sleep(0.01)
        loader = torch.utils.data.DataLoader(OurThreads(), num_workers=2)
        print(OurThreads()[0], [int(count) for count in loader])
        print(sqlite3.connect(":memory:").execute("SELECT sqlite_version()").fetchone()[0])
        weights.register_hook(refuse)
        try:
            weights.sum().backward()
        except KeyError as error:
            print(error)
        # PyTorch aborts if its autograd thread is still dropping the error as the interpreter ends.
        torch.ones(4, device="cuda", requires_grad=True).sum().backward()
    """
    run = record_source(tmp_path, source)
    version = execute(PYTHON, "-c", "import sqlite3; print(sqlite3.sqlite_version)").stdout
    assert run.stdout == f"5 [0, 0]\n{version}'from a hook'\n"
    assert list(run.folder.iterdir()) == [run.trace]


# The exception frees the inner iterator and its memory, and then closes the outer one.
UNWINDS_LOOPS = """
    import torch

    class Row:
        __slots__ = tuple("abcde")

    def shards():
        try:
            yield from range(3)
        finally:
            torch.zeros(1024, device="cuda")

    def check(number):
        if number == 3:
            raise ValueError

    def work(rows):
        for _ in shards():
            for number, row in enumerate([Row() for _ in range(rows)]):
                del row
                check(number)

    torch.zeros(1, device="cuda")
    for rows in range(200_000, 1_000_000, 50_000):
        try:
            work(rows)
        except ValueError:
            pass
    print("done")
"""


def test_an_iterator_that_an_exception_has_freed_is_not_read(tmp_path):
    assert record_source(tmp_path, UNWINDS_LOOPS).stdout.endswith("done\n")
