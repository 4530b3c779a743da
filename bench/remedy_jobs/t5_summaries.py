"""T5 in float32 under Accelerate: two unlike stacks, and attention that grows as the square of the length."""

from __future__ import annotations

from typing import Any

import torch
from accelerate import Accelerator
from building import build, optimizer_for
from chunking import chunked_loss
from harness import STEPS, Options, run
from torch import Tensor
from torch.utils.data import DataLoader
from transformers import T5Config, T5ForConditionalGeneration
from transformers.models.t5.modeling_t5 import T5Block

REMEDIES = [
    "smaller-batch",
    "shorter-input",
    "checkpointing",
    "chunked-loss",
    "fused-optimizer",
    "smaller-optimizer",
    "bfloat16-weights",
    "adapters",
    "release",
]


def loss_in_chunks(model: Any, input_ids: Tensor, labels: Tensor) -> Tensor:
    encoded = model.encoder(input_ids).last_hidden_state
    shifted = model.prepare_decoder_input_ids_from_labels(labels)
    decoded = model.decoder(shifted, encoder_hidden_states=encoded).last_hidden_state
    return chunked_loss(model.lm_head, decoded * model.model_dim**-0.5, labels)


def train(options: Options) -> None:
    accelerator = Accelerator()
    config = T5Config.from_dict(
        {"decoder_start_token_id": 0, "use_cache": False}, attn_implementation="eager"
    )
    model = build(options, lambda: T5ForConditionalGeneration(config), T5Block)
    articles = torch.randint(config.vocab_size, (STEPS * options.batch, options.tokens(512)))
    summaries = torch.randint(config.vocab_size, (STEPS * options.batch, options.tokens(128)))
    dataset: Any = [{"input_ids": text, "labels": summary} for text, summary in zip(articles, summaries)]
    model, optimizer, loader = accelerator.prepare(
        model, optimizer_for(options, model.parameters(), lr=3e-4), DataLoader(dataset, options.batch)
    )
    for batch in loader:
        if options.remedy == "chunked-loss":
            loss = loss_in_chunks(model, **batch)
        else:
            outputs = model(**batch)
            loss = outputs.loss
        if options.remedy == "release":
            del outputs
        accelerator.backward(loss)
        optimizer.step()
        optimizer.zero_grad()


if __name__ == "__main__":
    run(train, REMEDIES, batch=8, failing_mib=1536)
