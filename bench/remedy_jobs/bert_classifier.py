"""BERT in float32 with eager attention, on a few short texts, so that its state outweighs its activations."""

from __future__ import annotations

import torch
from building import build, optimizer_for
from harness import STEPS, Options, run
from transformers import BertConfig, BertForSequenceClassification
from transformers.models.bert.modeling_bert import BertLayer

REMEDIES = [
    "smaller-batch",
    "shorter-input",
    "checkpointing",
    "fused-optimizer",
    "smaller-optimizer",
    "bfloat16-weights",
    "adapters",
    "shard",
    "release",
]


def train(options: Options) -> None:
    config = BertConfig.from_dict(
        {"hidden_size": 1024, "intermediate_size": 4096, "num_attention_heads": 16, "num_hidden_layers": 16},
        attn_implementation="eager",
    )
    model = build(options, lambda: BertForSequenceClassification(config), BertLayer)
    optimizer = optimizer_for(options, model.parameters(), lr=2e-5)
    for _ in range(STEPS):
        texts = torch.randint(config.vocab_size, (options.batch, options.tokens(128))).cuda()
        outputs = model(input_ids=texts, labels=torch.randint(2, (options.batch,)).cuda())
        loss = outputs.loss
        if options.remedy == "release":
            del outputs
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()


if __name__ == "__main__":
    run(train, REMEDIES, batch=8, failing_mib=1536)
