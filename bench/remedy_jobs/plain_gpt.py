"""A GPT in plain PyTorch under autocast, with a tied head. The loop keeps the logits."""

from __future__ import annotations

import torch
from building import build, optimizer_for
from chunking import chunked_loss
from harness import STEPS, Options, run
from torch import Tensor, nn
from torch.nn import functional

REMEDIES = [
    "smaller-batch",
    "shorter-input",
    "checkpointing",
    "chunked-loss",
    "fused-optimizer",
    "smaller-optimizer",
    "bfloat16-weights",
    "adapters",
    "shard",
    "release",
]
VOCABULARY, CONTEXT, WIDTH, HEADS, LAYERS = 50304, 512, 768, 12, 12


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.qkv(self.norm(x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        output: Tensor = x + self.mlp(x)
        return output


class GPT(nn.Module):
    def __init__(self, is_chunked: bool) -> None:
        super().__init__()
        self.is_chunked = is_chunked
        self.words = nn.Embedding(VOCABULARY, WIDTH)
        self.positions = nn.Embedding(CONTEXT, WIDTH)
        self.blocks = nn.ModuleList(Block() for _ in range(LAYERS))
        self.norm = nn.LayerNorm(WIDTH)
        self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)
        self.words.weight = self.head.weight

    def forward(self, tokens: Tensor, targets: Tensor) -> tuple[Tensor | None, Tensor]:
        x = self.words(tokens) + self.positions(torch.arange(tokens.size(1), device=tokens.device))
        for block in self.blocks:
            x = block(x)
        x = self.norm(x)
        if self.is_chunked:
            return None, chunked_loss(self.head, x, targets)
        logits = self.head(x)
        return logits, functional.cross_entropy(logits.flatten(0, 1), targets.flatten())


def train(options: Options) -> None:
    model = build(options, lambda: GPT(is_chunked=options.remedy == "chunked-loss"), Block)
    optimizer = optimizer_for(options, model.parameters(), lr=6e-4, weight_decay=0.1)
    for _ in range(STEPS):
        text = torch.randint(VOCABULARY, (options.batch, options.tokens(CONTEXT) + 1)).cuda()
        with torch.autocast("cuda", torch.bfloat16):
            logits, loss = model(text[:, :-1], text[:, 1:])
        if options.remedy == "release":
            del logits
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()


if __name__ == "__main__":
    run(train, REMEDIES, batch=8, failing_mib=1536)
