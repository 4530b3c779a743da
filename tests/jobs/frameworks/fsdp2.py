"""Trains under fully_shard. Run it with `torchrun --standalone --nproc-per-node 2`."""

import argparse
import os

import torch
from ending import leave_group
from footprint import measure, report
from small_model import SmallModel, batch
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--bf16", action="store_true", help="compute in bfloat16")
parser.add_argument("--no-sync", action="store_true", help="accumulate whole gradients")
parser.add_argument("--one-unit", action="store_true", help="shard only the root")
options = parser.parse_args()

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
torch.distributed.init_process_group("nccl")
model = SmallModel()
policy = MixedPrecisionPolicy(torch.bfloat16, torch.float32) if options.bf16 else MixedPrecisionPolicy()
for unit in [model] if options.one_unit else [*model.blocks, model]:
    fully_shard(unit, mp_policy=policy)
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(12):
    optimizer.zero_grad()
    model.set_requires_gradient_sync(not options.no_sync)
    model(batch()).backward()
    model.set_requires_gradient_sync(True)
    model(batch()).backward()
    optimizer.step()
report(measure(model, optimizer))
leave_group()
