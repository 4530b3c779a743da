"""ResNet-50 in float32 with SGD. Its blocks shrink from stage to stage."""

from __future__ import annotations

import torch
from building import build, optimizer_for
from harness import STEPS, Options, run
from torch import Tensor, nn
from torch.nn import functional

REMEDIES = [
    "smaller-batch",
    "checkpointing",
    "fused-optimizer",
    "smaller-optimizer",
    "bfloat16-weights",
    "shard",
]
CLASSES = 1000


def convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False), nn.BatchNorm2d(outputs)
    )


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            convolution(inputs, width, 1),
            nn.ReLU(inplace=True),
            convolution(width, width, 3, stride),
            nn.ReLU(inplace=True),
            convolution(width, 4 * width, 1),
        )
        self.shortcut = nn.Identity() if inputs == 4 * width else convolution(inputs, 4 * width, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.branch(x) + self.shortcut(x), inplace=True)


def resnet50() -> nn.Module:
    model = nn.Sequential(convolution(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1))
    channels = 64
    for width, depth, stride in (64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2):
        rest = [Bottleneck(4 * width, width, 1) for _ in range(depth - 1)]
        model.append(nn.Sequential(Bottleneck(channels, width, stride), *rest))
        channels = 4 * width
    return model.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, CLASSES)])


def train(options: Options) -> None:
    model = build(options, resnet50, Bottleneck)
    optimizer = optimizer_for(options, model.parameters(), "SGD", lr=0.1, momentum=0.9, weight_decay=1e-4)
    for _ in range(STEPS):
        images = torch.randn(options.batch, 3, 224, 224, device="cuda", dtype=options.dtype())
        labels = torch.randint(CLASSES, (options.batch,), device="cuda")
        loss = functional.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()


if __name__ == "__main__":
    run(train, REMEDIES, batch=48, failing_mib=2048)
