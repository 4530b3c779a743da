"""Writes a folder for each of the jobs' models, with a configuration and a tokenizer, and no weights."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import tokenizers
import transformers

# By the class, each with the sizes and the type of the published model.
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "llama3-8b": (
        "LlamaForCausalLM",
        dict(
            vocab_size=128256,
            hidden_size=4096,
            intermediate_size=14336,
            num_hidden_layers=32,
            num_attention_heads=32,
            num_key_value_heads=8,
            max_position_embeddings=8192,
            dtype="bfloat16",
        ),
    ),
    "smollm2-135m": (
        "LlamaForCausalLM",
        dict(
            vocab_size=49152,
            hidden_size=576,
            intermediate_size=1536,
            num_hidden_layers=30,
            num_attention_heads=9,
            num_key_value_heads=3,
            max_position_embeddings=8192,
            tie_word_embeddings=True,
            dtype="bfloat16",
        ),
    ),
    "qwen3-30b-a3b": (
        "Qwen3MoeForCausalLM",
        dict(
            vocab_size=151936,
            hidden_size=2048,
            moe_intermediate_size=768,
            num_hidden_layers=48,
            head_dim=128,
            num_attention_heads=32,
            num_key_value_heads=4,
            num_experts=128,
            num_experts_per_tok=8,
            dtype="bfloat16",
        ),
    ),
    "gptj-6b": ("GPTJForCausalLM", dict(dtype="float32")),
    "flan-t5-xxl": (
        "T5ForConditionalGeneration",
        dict(
            vocab_size=32128,
            d_model=4096,
            d_kv=64,
            d_ff=10240,
            num_layers=24,
            num_decoder_layers=24,
            num_heads=64,
            feed_forward_proj="gated-gelu",
            tie_word_embeddings=False,
            decoder_start_token_id=0,
            dtype="float32",
        ),
    ),
}
SPECIAL = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unknown>"}


def tokenizer_of(size: int) -> Any:
    """Each word is a token, and the jobs' own words are among them."""
    words = [*SPECIAL.values(), "hello", "world", "why", "?", "yes", "no"]
    words += [f"word{index}" for index in range(len(words), size)]
    vocabulary = {word: index for index, word in enumerate(words)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, SPECIAL["unk_token"]))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **SPECIAL)


for name, (architecture, sizes) in MODELS.items():
    config = getattr(transformers, architecture).config_class(architectures=[architecture], **sizes)
    config.save_pretrained(Path(sys.argv[1], name))
    tokenizer_of(config.vocab_size).save_pretrained(Path(sys.argv[1], name))
