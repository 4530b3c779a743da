"""LoRA or QLoRA under Trainer or SFTTrainer, as in the tutorials."""

from __future__ import annotations

import argparse
from typing import Any

import peft
import torch
import transformers

LENGTH, STEPS = 4096, 3

parser = argparse.ArgumentParser()
parser.add_argument("model")
parser.add_argument("--4bit", dest="quantized", action="store_true")
for flag in "--checkpointing", "--liger", "--sft":
    parser.add_argument(flag, action="store_true")
options = parser.parse_args()

loading: dict[str, Any] = {"dtype": torch.bfloat16}
if options.quantized:
    loading["device_map"] = {"": 0}
    loading["quantization_config"] = transformers.BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=torch.bfloat16
    )
model: Any = transformers.AutoModelForCausalLM.from_pretrained(options.model, **loading)
if options.quantized:
    model = peft.prepare_model_for_kbit_training(model)  # type: ignore[no-untyped-call]
model = peft.get_peft_model(model, peft.LoraConfig(r=16, target_modules="all-linear", task_type="CAUSAL_LM"))

settings: dict[str, Any] = dict(
    output_dir="out",
    per_device_train_batch_size=1,
    max_steps=STEPS,
    bf16=True,
    optim="adamw_torch_fused",
    gradient_checkpointing=options.checkpointing,
    use_liger_kernel=options.liger,
    report_to=[],
    save_strategy="no",
    logging_steps=1,
)
if options.sft:
    import datasets
    import trl

    trainer = trl.SFTTrainer(
        model=model,
        args=trl.SFTConfig(max_length=LENGTH, **settings),
        train_dataset=datasets.Dataset.from_dict({"text": ["hello world " * LENGTH] * STEPS}),
        processing_class=transformers.AutoTokenizer.from_pretrained(options.model),
    )
else:
    tokens = torch.randint(10, 1000, (LENGTH,))
    data = [dict(input_ids=tokens, attention_mask=torch.ones_like(tokens), labels=tokens)] * STEPS
    trainer = transformers.Trainer(model, transformers.TrainingArguments(**settings), train_dataset=data)
trainer.train()
