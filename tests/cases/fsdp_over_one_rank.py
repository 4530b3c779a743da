"""Wrapping a model in FSDP saves no memory at all.

The job has one rank, so there is nothing to shard over: it keeps all 128 MiB of weights, their gradients
and AdamW's state. The twin leaves the wrapper out and needs no more.
https://github.com/pytorch/pytorch/issues/90050
"""

import os
import sys

import torch
import torch.distributed as dist
from torch.distributed.fsdp import FullyShardedDataParallel as FSDP
from torch.distributed.fsdp.wrap import ModuleWrapPolicy

FIXED = "--fixed" in sys.argv


def main():
    os.environ.update(NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1", NCCL_RAS_ENABLE="0")
    torch.cuda.set_device(0)
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
    model = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048, device="cuda") for _ in range(8)))
    if not FIXED:
        model = FSDP(model, auto_wrap_policy=ModuleWrapPolicy({torch.nn.Linear}))  # culprit
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    for _ in range(20):
        model(torch.randn(64, 2048, device="cuda")).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    # PyTorch aborts if its autograd thread is still dropping FSDP's callback as the interpreter ends.
    torch.ones(1, device="cuda", requires_grad=True).sum().backward()
    dist.destroy_process_group()


try:
    main()
finally:
    print(
        f"allocated={torch.cuda.memory_allocated()} peak={torch.cuda.max_memory_allocated()}",
        f"reserved={torch.cuda.memory_reserved()}",
    )
