"""A question from a forum: a GPT-2 of 1.5B under ZeRO 2, with its optimizer on the host, saves its state."""

from typing import Any

import torch
from accelerate import Accelerator, DeepSpeedPlugin
from transformers import GPT2Config, GPT2LMHeadModel

plugin = DeepSpeedPlugin(
    zero_stage=2, offload_optimizer_device="cpu", gradient_accumulation_steps=2, gradient_clipping=1.0
)
plugin.deepspeed_config["zero_force_ds_cpu_optimizer"] = False  # which would have to be compiled
accelerator = Accelerator(mixed_precision="fp16", deepspeed_plugin=plugin)
with torch.device(accelerator.device):
    model = GPT2LMHeadModel(GPT2Config(vocab_size=32768, n_embd=1600, n_head=25, n_layer=48, use_cache=False))
model.gradient_checkpointing_enable()
data: Any = [torch.randint(10, 999, (1024,))] * 320
loader = torch.utils.data.DataLoader(data, batch_size=5)
model, optimizer, loader = accelerator.prepare(model, torch.optim.AdamW(model.parameters()), loader)

for tokens in loader:
    accelerator.backward(model(tokens, labels=tokens).loss)
    optimizer.step()
    optimizer.zero_grad()
accelerator.save_state("out/state")
