"""A Llama in bfloat16 with LoRA, under Transformers' Trainer, whose optimizer is fused already."""

from __future__ import annotations

import tempfile

import torch
from building import build
from chunking import use_chunked_loss
from harness import STEPS, Options, run
from peft import LoraConfig, get_peft_model
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments
from transformers.models.llama.modeling_llama import LlamaDecoderLayer

REMEDIES = [
    "smaller-batch",
    "shorter-input",
    "checkpointing",
    "chunked-loss",
    "smaller-optimizer",
    "quantized-weights",
]


def train(options: Options) -> None:
    config = LlamaConfig(
        vocab_size=49152,
        hidden_size=1536,
        intermediate_size=4096,
        num_hidden_layers=12,
        num_attention_heads=12,
        num_key_value_heads=4,
        use_cache=False,
    )
    model = build(options, lambda: LlamaForCausalLM(config), LlamaDecoderLayer, torch.bfloat16)
    if options.remedy == "chunked-loss":
        use_chunked_loss(model)
    adapters = LoraConfig(r=16, lora_dropout=0.05, target_modules="all-linear", task_type="CAUSAL_LM")
    texts = torch.randint(config.vocab_size, (STEPS * options.batch, options.tokens(512)))
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            per_device_train_batch_size=options.batch,
            max_steps=STEPS,
            bf16=True,
            optim="adamw_bnb_8bit" if options.remedy == "smaller-optimizer" else "adamw_torch_fused",
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        dataset = [{"input_ids": text, "labels": text} for text in texts]
        Trainer(get_peft_model(model, adapters), arguments, train_dataset=dataset).train()


if __name__ == "__main__":
    run(train, REMEDIES, batch=4, failing_mib=2048)
