"""Faults of a job with several ranks."""

import socket

from support import JOBS, MIB, PYTHON, line_of, record, write_job

LAUNCHER = PYTHON, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def run_ranks(folder, source, status, ranks=2):
    job, env = write_job(folder, source), {"PYTHONPATH": str(JOBS / "frameworks")}
    run = record(folder / "trace", *LAUNCHER, str(ranks), job, gpus=f"{ranks}x16GiB", env=env, status=status)
    return run.summary


def test_whole_gradients_under_no_sync_are_one_finding(tmp_path):
    source = """
        import os, torch
        from torch.distributed.fsdp import FullyShardedDataParallel
        from torch.distributed.fsdp.wrap import ModuleWrapPolicy
        rank = int(os.environ["LOCAL_RANK"])
        torch.cuda.set_device(rank)
        torch.cuda.set_per_process_memory_fraction(700 / 16384)
        torch.distributed.init_process_group("nccl")
        layers = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048, bias=False) for _ in range(32)))
        policy = ModuleWrapPolicy({torch.nn.Linear})
        model = FullyShardedDataParallel(layers, auto_wrap_policy=policy, device_id=rank)
        optimizer = torch.optim.SGD(model.parameters())
        try:
            with model.no_sync():
                model(torch.randn(1, 2048, device="cuda")).sum().backward()
        finally:
            # The launcher kills the other ranks as soon as one has ended.
            torch.distributed.barrier(torch.distributed.new_group(backend="gloo"))
    """
    (finding,) = run_ranks(tmp_path, source, status=1)["findings"]
    assert (finding["verdict"], len(finding["also_on"])) == ("does-not-fit", 1)
    (saved,) = [remedy["saves_bytes"] for remedy in finding["remedies"] if "no_sync" in remedy["text"]]
    # The peak falls by half of the gradients, less one layer's 16 MiB, which is whole until it is reduced.
    # The estimate shows that layer only if the failure does, and that depends on PyTorch's workspaces.
    assert 240 <= round(saved / MIB) <= 256
    assert "a smaller batch cannot help" in finding["ruled_out"][0]


def test_a_rank_that_loads_onto_anothers_gpu(tmp_path):
    source = """
        import io, os, torch
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        model, saved = torch.nn.Linear(2048, 2048, bias=False).cuda(), io.BytesIO()
        torch.save(model.state_dict(), saved)
        saved.seek(0)
        model.load_state_dict(torch.load(saved, map_location="cuda:0"))
        for _ in range(5):
            model(torch.randn(8, 2048, device="cuda"))
    """
    # A copy between two GPUs makes PyTorch open a context on the third too, which matters less.
    finding = run_ranks(tmp_path, source, status=0, ranks=3)["findings"][0]
    assert (finding["verdict"], finding["ranks"], finding["device"]) == ("misplacement", [1, 2], 0)
    assert (finding["phase_name"], finding["bytes"]) == ("torch.load", 16 * MIB)


def test_ranks_that_never_choose_a_gpu(tmp_path):
    source = """
        import torch
        model = torch.nn.Linear(2048, 2048, bias=False).cuda()
        for _ in range(5):
            model(torch.randn(8, 2048, device="cuda"))
    """
    (finding,) = run_ranks(tmp_path, source, status=0)["findings"]
    assert (finding["verdict"], finding["ranks"], finding["device"]) == ("misplacement", [1], 0)
    assert "set_device(local_rank)" in finding["remedies"][0]["text"]


def test_the_main_process_keeps_what_it_gathers(tmp_path):
    source = """
        import torch
        from accelerate import Accelerator
        accelerator = Accelerator()
        torch.cuda.set_per_process_memory_fraction(1 / 32)
        model, predictions = accelerator.prepare(torch.nn.Linear(64, 4096)).eval(), []
        for _ in range(100):
            with torch.no_grad():
                logits = accelerator.gather(model(torch.randn(512, 64, device=accelerator.device)))  # gathers
            if accelerator.is_main_process:
                predictions.append(logits)
            torch.distributed.barrier()
    """
    job = write_job(tmp_path, source)
    launcher = PYTHON, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes=2"
    run = record(
        tmp_path / "trace", *launcher, f"--main_process_port={free_port()}", job, gpus="2x16GiB", status=1
    )
    (finding,) = run.summary["findings"]
    assert (finding["verdict"], finding["ranks"], finding["phase"]) == ("leak", [0], "eval")
    assert (finding["bytes_per_iteration"], finding["locations"][0]["line"]) == (
        16 * MIB,
        line_of(job, "gathers"),
    )
    assert finding["holders"][0]["path"].startswith("predictions")
    (failed,) = run.summary["job"]["failed_attempts"]
    assert (failed["first_rank"], failed["certain"], failed["also_died"]) == (0, True, [1])
    (odd,) = run.summary["job"]["peaks"]["odd_ranks"]
    assert (odd["rank"], odd["location"]["line"]) == (0, line_of(job, "gathers"))
