"""Trains in bfloat16 under DeepSpeed's ZeRO. Run it with `torchrun --standalone --nproc-per-node 2`."""

import argparse

import deepspeed
import torch
from ending import leave_group
from footprint import bytes_of, report, state_of
from small_model import SmallModel, batch

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("stage", type=int, choices=range(4))
parser.add_argument("--offload", action="store_true", help="keep the optimizer on the host")
options = parser.parse_args()

zero = {"stage": options.stage, "reduce_bucket_size": 2**19}
if options.offload:
    zero["offload_optimizer"] = {"device": "cpu"}
config = {
    "train_micro_batch_size_per_gpu": 2,
    "bf16": {"enabled": True},
    "zero_optimization": zero,
    "zero_force_ds_cpu_optimizer": False,
}
model = SmallModel()
# DeepSpeed's own optimizers would have to be compiled.
optimizer = torch.optim.AdamW(model.parameters())
engine, *_ = deepspeed.initialize(model=model, optimizer=optimizer, config=config)
for _ in range(12):
    engine.backward(engine(batch()))
    engine.step()

weights = bytes_of(getattr(parameter, "ds_tensor", parameter) for parameter in model.parameters())
# The optimizer steps on float32 copies of the weights, which count as its own.
state = bytes_of([*optimizer.state, *state_of(optimizer)])
report({"parameter_bytes": weights, "trainable_bytes": weights, "frozen_bytes": 0, "optimizer_bytes": state})
leave_group()
