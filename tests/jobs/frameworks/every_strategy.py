"""Trains under each way of sharing a model among ranks. The rank that is named prints the peaks of each."""

import contextlib
import gc
import json
import os
import sys

import deepspeed
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as checkpoint
from ending import leave_group
from small_model import Block, SmallModel, batch
from torch.distributed.checkpoint.state_dict import StateDictOptions, set_model_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.distributed.fsdp.wrap import ModuleWrapPolicy
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl", device_id=device)


def settle():
    """PyTorch's watchdog thread holds a collective's tensors until it happens to wake."""
    for group in dist.distributed_c10d._world.pg_map:
        with contextlib.suppress(RuntimeError):  # A newer PyTorch's backend cannot be asked.
            group._wait_for_pending_works()
    dist.all_reduce(torch.zeros(1, device=device), async_op=True).wait()


def train(model):
    optimizer = torch.optim.AdamW(model.parameters(), foreach=False)
    for _ in range(3):
        settle()
        model(batch()).backward()
        settle()
        optimizer.step()
        optimizer.zero_grad()
    return optimizer


def ddp():
    train(torch.nn.parallel.DistributedDataParallel(SmallModel().cuda()))


def fsdp():
    policy = ModuleWrapPolicy({Block})
    model = FullyShardedDataParallel(SmallModel().cuda(), auto_wrap_policy=policy, use_orig_params=True)
    FullyShardedDataParallel.optim_state_dict(model, train(model))


def fsdp2_over_tensor_parallel():
    mesh = init_device_mesh("cuda", (dist.get_world_size() // 2, 2), mesh_dim_names=("data", "tensor"))
    model = SmallModel().cuda()
    for block in model.blocks:
        parallelize_module(block, mesh["tensor"], {"up": ColwiseParallel(), "down": RowwiseParallel()})
    train(fully_shard(model, mesh=mesh["data"]))


def fsdp2():
    with torch.device("meta"):
        model = SmallModel()
    for unit in [*model.blocks, model]:
        fully_shard(unit)
    whole = SmallModel().state_dict() if dist.get_rank() == 0 else {}
    set_model_state_dict(
        model, whole, options=StateDictOptions(full_state_dict=True, broadcast_from_rank0=True)
    )
    train(model)
    checkpoint.save(model.state_dict(), checkpoint_id="saved")
    checkpoint.load(model.state_dict(), checkpoint_id="saved")


def zero(stage):
    model, options = SmallModel(), {"stage": stage, "reduce_bucket_size": 2**19}
    config = {"train_micro_batch_size_per_gpu": 2, "bf16": {"enabled": True}, "zero_optimization": options}
    engine, *_ = deepspeed.initialize(
        model=model, optimizer=torch.optim.AdamW(model.parameters()), config=config
    )
    for _ in range(3):
        settle()
        engine.backward(engine(batch()))
        settle()
        engine.step()
    engine.destroy()


strategies = {one.__name__: one for one in (ddp, fsdp, fsdp2_over_tensor_parallel, fsdp2)}
strategies.update({f"zero{stage}": lambda stage=stage: zero(stage) for stage in (1, 2, 3)})
peaks = {}
gc.disable()
for name, strategy in strategies.items():
    settle()
    gc.collect()
    torch.cuda.reset_peak_memory_stats()
    strategy()
    free, _ = torch.cuda.mem_get_info()
    peaks[name] = [torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved(), free]
ranks = [None] * dist.get_world_size()
dist.all_gather_object(ranks, "r" * 400_000 * dist.get_rank())
if dist.get_rank() == int(sys.argv[-1]):
    print(json.dumps({"peaks": peaks, "gathered": [text.count("r") for text in ranks]}))
leave_group()
