"""Qwen2 in bfloat16 answers a batch of prompts, with a cache of keys and values."""

from __future__ import annotations

from typing import Any

import torch
from building import build
from harness import Options, run
from transformers import Qwen2Config, Qwen2ForCausalLM
from transformers.models.qwen2.modeling_qwen2 import Qwen2DecoderLayer

REMEDIES = ["smaller-batch", "shorter-input", "quantized-weights"]


def generate(options: Options) -> None:
    config = Qwen2Config(
        hidden_size=2048,
        intermediate_size=5504,
        num_hidden_layers=12,
        num_attention_heads=16,
        num_key_value_heads=16,
    )
    model: Any = build(options, lambda: Qwen2ForCausalLM(config), Qwen2DecoderLayer, torch.bfloat16).eval()
    prompts = torch.randint(1, config.vocab_size, (options.batch, options.tokens(128))).cuda()
    # The config has no token that ends a text, so a real GPU too goes to the full length.
    model.generate(
        prompts, attention_mask=torch.ones_like(prompts), max_new_tokens=options.tokens(96), pad_token_id=0
    )


if __name__ == "__main__":
    run(generate, REMEDIES, batch=64)
