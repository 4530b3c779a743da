"""Trains a small language model in plain PyTorch. It has no fault, and shows how large a batch fits."""

import argparse

import torch
from torch import nn

VOCABULARY = 32768
WIDTH = 1024


class LanguageModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.layers = nn.Sequential(
            *(nn.TransformerEncoderLayer(WIDTH, 16, 4 * WIDTH, batch_first=True) for _ in range(8))
        )
        self.head = nn.Linear(WIDTH, VOCABULARY)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        logits = self.head(self.layers(self.embedding(tokens[:, :-1])))
        return nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=8)
    batch = parser.parse_args().batch

    with torch.device("cuda"):
        model = LanguageModel()
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(3):
        model(torch.randint(VOCABULARY, (batch, 1025), device="cuda")).backward()
        optimizer.step()
        optimizer.zero_grad()


if __name__ == "__main__":
    main()
