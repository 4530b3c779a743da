"""Each process learns its place in the job from whatever started it."""

import pytest
from support import JOBS, PYTHON, lines_with, record, record_source, tool, write_job

SMALL = "import driver; driver.start(); driver.allocate(512)"
SRUN = {"SLURM_PROCID": 5, "SLURM_LOCALID": 1, "SLURM_STEP_NUM_TASKS": 8, "SLURM_JOB_NUM_NODES": 2}
MPIRUN = {"OMPI_COMM_WORLD_RANK": 6, "OMPI_COMM_WORLD_LOCAL_RANK": 2, "OMPI_COMM_WORLD_SIZE": 12}
TORCHRUN = {"RANK": 43, "LOCAL_RANK": 3, "WORLD_SIZE": 64, "TORCHELASTIC_RESTART_COUNT": 1}


def places(run):
    keys = "rank", "local_rank", "world_size", "restarts"
    return [tuple(process[key] for key in keys) for process in run.summary["processes"]]


@pytest.mark.parametrize(
    ("variables", "place"),
    [
        (SRUN, (5, 1, 8, 0)),
        ({**SRUN, **MPIRUN}, (6, 2, 12, 0)),
        ({**SRUN, "SLURM_RESTART_COUNT": 2, **TORCHRUN}, (43, 3, 64, 3)),
        ({"SLURM_PROCID": 0, "SLURM_NTASKS": 8}, (0, None, None, None)),  # a batch script is one process
        ({"RANK": "-1", "WORLD_SIZE": 4}, (None, None, None, None)),
        ({"RANK": 4, "LOCAL_RANK": "1st", "WORLD_SIZE": 4}, (4, None, None, None)),
    ],
)
def test_the_innermost_launcher_counts(tmp_path, variables, place):
    env = {name: str(value) for name, value in variables.items()}
    assert places(record_source(tmp_path, SMALL, env=env)) == [place]


def test_run_says_that_it_sees_one_host(tmp_path):
    source = """
        import os, driver
        os.environ.update(RANK=str(2 + bool(child := os.fork())), WORLD_SIZE="4")
        driver.start()
        if child:
            os.wait()
    """
    run = record_source(tmp_path, source)
    assert places(run) == [(2, None, 4, None), (3, None, 4, None)]
    assert run.summary["job"]["missing_ranks"] == [0, 1] and "ranks 0-1" in run.stderr
    assert lines_with(run.stderr, "this host", f"gpumemtrace summary {run.folder}")


def test_torchrun_restarts_a_job_whose_rank_ran_out(tmp_path):
    source = """
        import os, pathlib, signal, sys, time
        sys.path.append(sys.argv[1])
        import driver
        rank, traces = int(os.environ["RANK"]), pathlib.Path(os.environ["GPUMEMTRACE_OUTPUT"])
        driver.start(rank)
        driver.allocate(driver.MIB)
        if os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
            written = lambda: sum(path.stat().st_size > 0 for path in traces.glob("*.db"))
            while written() < 2 or [*traces.glob("*-journal")]:
                time.sleep(0.05)
            driver.allocate(2**40) if rank else signal.pause()
    """
    launcher = PYTHON, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2", "--max-restarts=1"
    run = record(tmp_path / "trace", *launcher, write_job(tmp_path, source), JOBS, gpus="2x2GiB")
    assert places(run) == [(0, 0, 2, 0), (0, 0, 2, 1), (1, 1, 2, 0), (1, 1, 2, 1)]
    assert (run.summary["job"]["attempts"], run.summary["job"]["complete"]) == (2, True)
    (failed,) = run.summary["job"]["failed_attempts"]
    assert (failed["attempt"], failed["first_rank"], failed["also_died"]) == (1, 1, [0])
    assert (run.summary["job"]["earlier_runs"], run.summary["job"]["runs_text"]) == ([], None)
    assert "\nrank 1 in attempt 2;" in tool("export", "--format", "folded", run.folder).stdout


def test_workers_without_variables_take_their_rank_from_the_process_group(tmp_path):
    source = """
        import sys, torch

        def work(worker):
            if worker == 2:
                from torch.testing._internal.distributed.fake_pg import FakeStore
                torch.distributed.init_process_group("fake", store=FakeStore(), rank=5, world_size=64)
            else:
                meeting_place = f"file://{sys.argv[1]}"
                torch.distributed.init_process_group("gloo", meeting_place, rank=worker, world_size=2)
            model = torch.nn.Linear(8, 8, device=worker)
            model(torch.empty(8, device=worker))
            torch.distributed.destroy_process_group()
            model(torch.empty(8, device=worker))

        torch.multiprocessing.start_processes(work, nprocs=3, start_method="fork")
    """
    run = record_source(tmp_path, source, tmp_path / "store", gpus="3x2GiB")
    assert places(run) == [(None, None, None, None), (0, None, 2, None), (1, None, 2, None)]


def test_a_worker_that_never_calls_a_model_has_its_rank_too(tmp_path):
    source = """
        import sys, torch

        def work(worker):
            if worker == 0:
                torch.empty(8, device=worker)
                torch.distributed.init_process_group("gloo", f"file://{sys.argv[1]}2", rank=0, world_size=1)
                torch.distributed.destroy_process_group()
            torch.distributed.init_process_group("gloo", f"file://{sys.argv[1]}", rank=worker, world_size=2)
            torch.empty(8, device=worker)
            torch.distributed.barrier()

        torch.multiprocessing.start_processes(work, nprocs=2, start_method="fork")
    """
    run = record_source(tmp_path, source, tmp_path / "store", gpus="2x2GiB")
    assert places(run) == [(0, None, 2, None), (1, None, 2, None)]
