"""Trains under FullyShardedDataParallel. Run it with `torchrun --standalone --nproc-per-node 2`."""

import argparse
import contextlib
import os

import torch
from ending import leave_group
from footprint import measure, report
from small_model import Block, SmallModel, batch
from torch.distributed.fsdp import FullyShardedDataParallel, MixedPrecision
from torch.distributed.fsdp.wrap import ModuleWrapPolicy

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--bf16", action="store_true", help="compute in bfloat16")
parser.add_argument("--no-sync", action="store_true", help="accumulate whole gradients")
parser.add_argument("--one-unit", action="store_true", help="give no wrap policy")
parser.add_argument("--use-orig-params", action="store_true")
options = parser.parse_args()

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
torch.distributed.init_process_group("nccl")
model = FullyShardedDataParallel(
    SmallModel(),
    auto_wrap_policy=None if options.one_unit else ModuleWrapPolicy({Block}),
    mixed_precision=MixedPrecision(param_dtype=torch.bfloat16) if options.bf16 else None,
    use_orig_params=options.use_orig_params,
    device_id=torch.cuda.current_device(),
)
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(12):
    optimizer.zero_grad()
    with model.no_sync() if options.no_sync else contextlib.nullcontext():
        model(batch()).backward()
    model(batch()).backward()
    optimizer.step()
report(measure(model, optimizer))
leave_group()
