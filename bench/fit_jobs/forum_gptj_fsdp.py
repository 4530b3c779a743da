"""A question from a forum: GPT-J under Accelerate's FSDP, with gradients accumulated over eight batches."""

import torch
from accelerate import Accelerator, FullyShardedDataParallelPlugin
from transformers import AutoModelForCausalLM

plugin = FullyShardedDataParallelPlugin(
    auto_wrap_policy="transformer_based_wrap",
    transformer_cls_names_to_wrap=["GPTJBlock"],
    backward_prefetch="BACKWARD_PRE",
    use_orig_params=True,
)
accelerator = Accelerator(mixed_precision="bf16", fsdp_plugin=plugin, gradient_accumulation_steps=8)
model = accelerator.prepare(AutoModelForCausalLM.from_pretrained("gptj-6b", use_cache=False).train())
optimizer = accelerator.prepare(torch.optim.AdamW(model.parameters()))

for _ in range(17):
    tokens = torch.randint(10, 1000, (1, 1024)).to(accelerator.device)
    with accelerator.accumulate(model):
        accelerator.backward(model(input_ids=tokens, labels=tokens).loss)
        optimizer.step()
        optimizer.zero_grad()
