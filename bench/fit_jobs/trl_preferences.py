"""TRL's quick starts: trl_preferences.py dpo|grpo."""

import sys

import torch
import trl
from datasets import Dataset

MODEL, PROMPT = "smollm2-135m", "why? " * 100

settings = dict(
    output_dir="out",
    max_steps=3,
    bf16=True,
    report_to=[],
    save_strategy="no",
    logging_steps=1,
    model_init_kwargs={"dtype": torch.bfloat16},
)
if sys.argv[1] == "dpo":
    trainer = trl.DPOTrainer(
        MODEL,
        args=trl.DPOConfig(per_device_train_batch_size=4, **settings),
        train_dataset=Dataset.from_list(
            [dict(prompt=PROMPT, chosen=" yes" * 500, rejected=" no" * 500)] * 32
        ),
    )
else:
    trainer = trl.GRPOTrainer(
        MODEL,
        reward_funcs=lambda completions, **_: [float(len(text)) for text in completions],
        args=trl.GRPOConfig(
            per_device_train_batch_size=8, num_generations=4, max_completion_length=64, **settings
        ),
        train_dataset=Dataset.from_list([dict(prompt=PROMPT)] * 32),
    )
trainer.train()
