"""One rank of a DistributedDataParallel job over NCCL."""

import json
import os
import sys

import cuda_bindings as api
import torch
import torch.distributed as dist

rank = int(os.environ["LOCAL_RANK"])
torch.cuda.set_device(rank)
dist.init_process_group("nccl")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(256, 256).cuda())
for _ in range(3):
    model(torch.randn(8, 256, device="cuda")).sum().backward()

is_alone = list(api.nvml_processes(rank)) == [os.getpid()]
before = api.used_bytes()
dist.destroy_process_group()
freed = (before - api.used_bytes()) // 2**20
sys.stdout.write(json.dumps({"rank": rank, "is_alone": is_alone, "freed_mib": freed}) + "\n")
