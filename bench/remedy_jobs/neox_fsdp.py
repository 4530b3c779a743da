"""GPT-NeoX as one of four ranks under FSDP2. It accumulates gradients, and reduces them once in a step."""

from __future__ import annotations

from typing import Any

import torch
from building import construct, optimizer_for, shard
from chunking import use_chunked_loss
from harness import STEPS, Options, run
from torch.distributed.fsdp import MixedPrecisionPolicy
from transformers import GPTNeoXConfig, GPTNeoXForCausalLM
from transformers.models.gpt_neox.modeling_gpt_neox import GPTNeoXLayer

REMEDIES = [
    "smaller-batch",
    "shorter-input",
    "checkpointing",
    "chunked-loss",
    "fused-optimizer",
    "bfloat16-weights",
    "adapters",
    "shard",
    "sync-each-batch",
]
RANKS, BATCHES_IN_STEP = 4, 3


def train(options: Options) -> None:
    config = GPTNeoXConfig(
        hidden_size=1536,
        intermediate_size=6144,
        num_hidden_layers=10,
        num_attention_heads=12,
        use_cache=False,
    )
    model: Any = construct(options, lambda: GPTNeoXForCausalLM(config), GPTNeoXLayer, "meta")
    if options.remedy == "chunked-loss":
        use_chunked_loss(model)
    precision = MixedPrecisionPolicy(param_dtype=torch.bfloat16, reduce_dtype=options.dtype())
    shard(model, GPTNeoXLayer, 2 * RANKS if options.remedy == "shard" else RANKS, precision)
    optimizer = optimizer_for(options, model.parameters(), lr=1e-4)
    for _ in range(STEPS):
        for left in reversed(range(BATCHES_IN_STEP)):
            model.set_requires_gradient_sync(left == 0 or options.remedy == "sync-each-batch")
            texts = torch.randint(config.vocab_size, (options.batch, options.tokens(1024))).cuda()
            loss = model(input_ids=texts, labels=texts).loss / BATCHES_IN_STEP
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()


if __name__ == "__main__":
    run(train, REMEDIES, batch=2, failing_mib=1024)
