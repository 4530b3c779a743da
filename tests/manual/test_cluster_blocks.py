"""Runs the cluster guide's blocks, with stand-ins for what Slurm and Kubernetes do."""

import shlex
from contextlib import closing

import pytest
import yaml
from support import PREFIX, summarise
from transcripts import Shell, block_that_begins

PAGE = "docs/guides/cluster.md"
SLURM = """
SLURM_JOB_ID=7
srun() {
  for task in 0 1; do SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_NTASKS=2 SLURM_PROCID=$task "$@" & done
  wait
}
"""


@pytest.fixture
def shell(tmp_path):
    with closing(Shell(tmp_path)) as shell:
        yield shell


def test_slurms_tasks_are_the_ranks_of_one_job(shell):
    block = block_that_begins(PAGE, "export LD_PRELOAD=/shared")
    shell.run(SLURM + block.replace("/shared/gpumemtrace", str(PREFIX)))
    assert [process["rank"] for process in summarise(shell.folder / "traces/7")["processes"]] == [0, 1]


def test_a_pod_writes_to_its_folder_on_the_volume(shell):
    (container,) = yaml.safe_load(block_that_begins(PAGE, "containers:"))["containers"]
    (variable,), (mount,) = container["env"], container["volumeMounts"]
    command = shlex.join(container["command"]).replace(f"$({variable['name']})", "train-0")
    shell.run(command.replace(mount["mountPath"], str(shell.folder / "volume")))
    assert summarise(shell.folder / "volume/train-0")["devices"][0]["driver"]["allocations"] == 20
