"""A mixture of eight experts in bfloat16. Its products are grouped, so no size depends on the routing."""

from __future__ import annotations

import torch
from building import build, optimizer_for
from chunking import use_chunked_loss
from harness import STEPS, Options, run
from transformers import MixtralConfig, MixtralForCausalLM
from transformers.models.mixtral.modeling_mixtral import MixtralDecoderLayer

REMEDIES = [
    "smaller-batch",
    "shorter-input",
    "checkpointing",
    "chunked-loss",
    "fused-optimizer",
    "smaller-optimizer",
    "adapters",
    "shard",
]


def train(options: Options) -> None:
    config = MixtralConfig.from_dict(
        {
            "hidden_size": 1024,
            "intermediate_size": 2048,
            "num_hidden_layers": 8,
            "num_attention_heads": 16,
            "num_key_value_heads": 4,
            "use_cache": False,
        },
        experts_implementation="grouped_mm",
    )
    model = build(options, lambda: MixtralForCausalLM(config), MixtralDecoderLayer, torch.bfloat16)
    if options.remedy == "chunked-loss":
        use_chunked_loss(model)
    optimizer = optimizer_for(options, model.parameters(), lr=1e-4)
    for _ in range(STEPS):
        texts = torch.randint(config.vocab_size, (options.batch, options.tokens(1024))).cuda()
        model(input_ids=texts, labels=texts).loss.backward()
        optimizer.step()
        optimizer.zero_grad()


if __name__ == "__main__":
    run(train, REMEDIES, batch=4, failing_mib=2048)
