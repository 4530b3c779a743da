"""A language model's head and loss, computed so that the whole logits never exist."""

from __future__ import annotations

from types import MethodType
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

CHUNKS = 16
IGNORED = -100


def chunked_loss(head: nn.Module, hidden: Tensor, labels: Tensor) -> Tensor:
    def loss_of(rows: Tensor, targets: Tensor) -> Tensor:
        return functional.cross_entropy(head(rows).float(), targets, reduction="sum")

    chunks = zip(hidden.flatten(0, -2).chunk(CHUNKS), labels.flatten().chunk(CHUNKS))
    # Without the checkpoint, every chunk's logits would be saved for backward.
    losses = [checkpoint(loss_of, rows, targets, use_reentrant=False) for rows, targets in chunks]
    return torch.stack(losses).sum() / (labels != IGNORED).sum()


def use_chunked_loss(causal_model: nn.Module) -> None:
    """Replaces `forward` of a model from Transformers, so that wrappers and hooks still see the call."""
    from transformers.utils.generic import ModelOutput

    def forward(self: Any, input_ids: Tensor, labels: Tensor, **_: object) -> ModelOutput:
        hidden = self.base_model(input_ids=input_ids).last_hidden_state
        following = functional.pad(labels[:, 1:], (0, 1), value=IGNORED)
        return ModelOutput(loss=chunked_loss(self.get_output_embeddings(), hidden, following))

    causal_model.forward = MethodType(forward, causal_model)
