"""Trains all of Llama 3 8B under Trainer with FSDP2."""

import torch
from transformers import AutoModelForCausalLM, Trainer, TrainingArguments

arguments = TrainingArguments(
    "out",
    per_device_train_batch_size=1,
    max_steps=3,
    bf16=True,
    report_to=[],
    save_strategy="no",
    fsdp="full_shard auto_wrap",
    fsdp_config=dict(version=2, activation_checkpointing=True, cpu_ram_efficient_loading=True),
)
model = AutoModelForCausalLM.from_pretrained("llama3-8b", dtype=torch.bfloat16)
model.config.use_cache = False
tokens = torch.randint(10, 1000, (4096,))
Trainer(model, arguments, train_dataset=[dict(input_ids=tokens, labels=tokens)] * 64).train()
