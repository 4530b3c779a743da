"""`--as-rank`: one process plays a rank of many."""

import json
import re

import pytest
from support import JOBS, PYTHON, lines_with, record, tool, write_job

TORCHRUN = PYTHON, "-m", "torch.distributed.run"
# The first host of a job in which this one is the second. Nobody would answer there.
NOWHERE = "127.0.0.1"


def play(gpus, rank, *command, **options):
    return tool("simulate", gpus, "--as-rank", rank, "--", *command, **options)


def last_line(result):
    return json.loads(result.stdout.splitlines()[-1])


def test_a_rank_peaks_alone_as_it_does_among_real_ranks(tmp_path):
    command = *TORCHRUN, "--standalone", "--nproc-per-node", 2, JOBS / "frameworks/every_strategy.py", 1
    real = last_line(tool("simulate", "2xH100", "--", *command, cwd=tmp_path))
    alone = last_line(play("2xH100", 1, *command, cwd=tmp_path))
    assert len(real["peaks"]) == 7 and alone["peaks"] == real["peaks"]
    assert (real["gathered"], alone["gathered"]) == ([0, 400_000], [400_000, 400_000])


def test_the_others_send_what_this_rank_does_and_none_is_missing(tmp_path):
    run = record(tmp_path, PYTHON, JOBS / "one_rank_collectives.py", gpus="512xH100", flags=("--as-rank", 37))
    assert run.summary["fit"]["answer"] == "fits"
    assert (run.summary["job"]["world_size"], run.summary["job"]["missing_ranks"]) == (512, [])
    assert lines_with(run.stderr, "None", "object", "--as-rank 0")
    tool("leaks", tmp_path)


LAUNCHERS = {
    "torchrun": (*TORCHRUN, "--nnodes=8", "--nproc-per-node=4", "--node-rank=1", f"--master-addr={NOWHERE}"),
    "accelerate": (
        *(
            PYTHON.parent / "accelerate",
            "launch",
            "--use_deepspeed",
            "--num_machines=8",
            "--num_processes=32",
        ),
        *("--machine_rank=1", f"--main_process_ip={NOWHERE}"),
    ),
    "deepspeed": (PYTHON.parent / "deepspeed", "--hostfile=hosts"),
}


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_launcher_starts_only_the_one_rank(tmp_path, launcher):
    source = """
        import os, sys
        print("place", *(os.environ[name] for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK")), *sys.argv[1:])
        sys.exit(3)
    """
    (tmp_path / "hosts").write_text("".join(f"127.0.0.{number} slots=4\n" for number in range(1, 9)))
    command = *LAUNCHERS[launcher], write_job(tmp_path, source), "a b"
    said = play("32xT4", 14, *command, cwd=tmp_path, status=3).stdout.splitlines()
    words = "--local_rank=2 a b" if launcher == "deepspeed" else "a b"
    assert [line for line in said if line.startswith("place")] == [f"place 14 32 2 {words}"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["hosts", "job.py"]


def test_spawn_starts_only_the_one_rank_and_a_group_of_another_size_is_refused(tmp_path):
    source = """
        import torch
        def work(rank):
            print(rank, flush=True)
            torch.distributed.init_process_group("gloo", "tcp://127.0.0.1:0", rank=rank, world_size=2)
        if __name__ == "__main__":
            torch.multiprocessing.spawn(work, nprocs=torch.cuda.device_count())
    """
    result = play("4xT4", 1, PYTHON, write_job(tmp_path, source), status=1)
    assert result.stdout == "1\n"
    assert re.search("rank 1 of 4.*rank 1 of 2", result.stderr)


@pytest.mark.parametrize(
    ("words", "status", "terms"),
    [
        (("17xT4", "--", "true"), 2, ("--as-rank 0", "17")),
        (("T4:512", "--as-rank", 512, "--", "true"), 2, ("--as-rank 512", "511")),
        (("8xT4", "--as-rank", 0, "--", "/nowhere/srun", "true"), 2, ("leave out srun",)),
        (
            ("32xT4", "--as-rank", 0, "--", *TORCHRUN, "--nnodes=2", "--nproc-per-node=8", "job.py"),
            1,
            ("8 ranks", "2 hosts", "32 GPUs"),
        ),
    ],
)
def test_what_does_not_add_up_is_refused(words, status, terms):
    assert lines_with(tool("simulate", *words, status=status).stderr, *terms)
