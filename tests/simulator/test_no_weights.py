"""--no-weights: models load from their configuration, and weights on the host take no memory."""

import json
import shutil
from pathlib import Path

import mock_hub
from support import PYTHON, tool, write_job

JOBS = Path(__file__).with_name("weights_jobs.py")
MIB, TIB = 2**20, 2**40
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 123456\n"


def simulate(folder, *arguments, flags=("--no-weights",), **variables):
    """Returns the simulator's log."""
    log = folder / "log"
    log.write_text("")
    variables = {"HF_HOME": str(folder / "cache"), "HF_HUB_OFFLINE": "1", **variables}
    variables["GPUMEMTRACE_SIM_LOG"] = str(log)
    tool("simulate", *flags, "2x16GiB", "--", PYTHON, *arguments, cwd=folder, env=variables)
    return log.read_text().splitlines()


def run_job(folder, *arguments, **options):
    log = simulate(folder, JOBS, *arguments, **options)
    return json.loads((folder / "result.json").read_text()), log


def from_hub(address):
    return {"HF_ENDPOINT": address, "HF_HUB_OFFLINE": "0", "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_loading_takes_the_gpu_memory_that_real_weights_take(tmp_path):
    # Threads would load the tensors in any order.
    in_order = {"HF_DEACTIVATE_ASYNC_LOAD": "1"}
    real, log = run_job(tmp_path, "save_and_load", flags=["--write-checkpoints"], **in_order)
    assert "shortcut no-weights" not in log
    assert all(held[0] or held[1] for held, _ in real.values())
    assert real["experts"][1] > real["experts"][0]
    shutil.copytree(tmp_path / "real", tmp_path / "configs", ignore=shutil.ignore_patterns("*.safetensors*"))
    shutil.copytree(tmp_path / "real", tmp_path / "pointers")
    for path in (tmp_path / "pointers").rglob("*.safetensors"):
        path.write_text(LFS_POINTER)
    before = {name: contents(tmp_path / name) for name in ("real", "configs", "pointers")}

    with mock_hub.serve(tmp_path / "real") as (address, requests):
        made_up, log = run_job(tmp_path, "load_from_everywhere", **in_order, **from_hub(address))

    for owner, loads in made_up.items():
        assert loads == real, owner
    assert "shortcut no-weights" in log
    assert {name: contents(tmp_path / name) for name in before} == before
    assert not [path for path in requests if path.endswith((".safetensors", ".bin"))]
    cached = set(contents(tmp_path / "cache/hub/models--hub--llama/snapshots").values())
    assert cached and cached <= set(before["real"].values())
    assert not list((tmp_path / "cache").rglob("*.safetensors"))


def test_a_snapshot_has_no_weights_even_before_pytorch_is_imported(tmp_path):
    model = tmp_path / "models/model"
    model.mkdir(parents=True)
    for name in "config.json", "notes.txt", "model.safetensors", "pytorch_model.bin":
        (model / name).write_text(name)
    job = "from huggingface_hub import snapshot_download\n"
    job += "snapshot_download('hub/model', local_dir='got', ignore_patterns='*.txt')"
    with mock_hub.serve(model.parent) as (address, _):
        simulate(tmp_path, "-c", job, **from_hub(address))
    assert [path.name for path in (tmp_path / "got").iterdir() if path.is_file()] == ["config.json"]


def test_transformers_may_be_what_first_imports_pytorch(tmp_path):
    config = {"model_type": "gpt2", "n_layer": 1}
    (tmp_path / "config.json").write_text(json.dumps(config))
    job = "import transformers.modeling_utils; transformers.GPT2Model.from_pretrained('.')"
    # With checkpoints let through, nothing of the simulator's runs in Python before PyTorch loads.
    log = simulate(tmp_path, "-c", job, flags=["--no-weights", "--write-checkpoints"])
    assert "shortcut no-weights" in log


def test_a_job_loads_the_checkpoints_that_it_saved(tmp_path):
    result, _ = run_job(tmp_path, "own_checkpoint")
    assert result == {"norms": [[3], [3]], "missing": []}
    assert not list(tmp_path.glob("saved*"))


def test_a_model_on_the_host_takes_no_memory_and_its_need_is_logged(tmp_path):
    result, log = run_job(tmp_path, "large_model")
    assert result["batches"] == 2
    # As it is converted, both types are held.
    assert [line for line in log if line.startswith("host")][-1] == f"host {result['pid']} {TIB + TIB // 2}"


def test_an_offloaded_optimizer_takes_no_memory(tmp_path):
    result, log = run_job(tmp_path, "offloaded_optimizers")
    assert result["resident"] < 64 * MIB and result["states"] == [256 * MIB] * 3
    # The parameter, its gradient and two moments.
    assert max(int(line.split()[2]) for line in log if line.startswith("host")) >= 4 * 256 * MIB


def test_data_on_the_host_keeps_its_values(tmp_path):
    result, _ = run_job(tmp_path, "data_on_the_host")
    count = 2**20
    total = sum(number % 7 for number in range(count))
    assert result["sums"] == {
        **{"data": 2 * total, "array": 2 * count, "pinned": total, "reused": 2 * total, "beside": 2 * count},
        **{"zeros": count, "shared": 0, "strided": count, "part": 10, "finite": count},
    }
    assert result["numbers"] == ["torch.float32", 1.0]


def test_ddp_and_the_compilers_fake_tensors_work_beside_hollow_ones(tmp_path):
    source = """
        import torch

        torch.distributed.init_process_group("nccl")
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64).cuda())
        model(torch.ones(8, 64, device="cuda")).sum().backward()
        with torch._subclasses.FakeTensorMode():
            torch.tensor(2.0, device="cuda")
    """
    tool("simulate", "4xT4", "--no-weights", "--as-rank", 0, PYTHON, write_job(tmp_path, source))
