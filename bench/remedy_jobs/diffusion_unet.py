"""A UNet that predicts noise, under autocast, with skip connections and a moving average of its weights."""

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
WIDTHS, TIME_WIDTH, TIMES, SIDE = (128, 256, 384, 512), 512, 1000, 64


def convolution(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.GroupNorm(32, inputs), nn.SiLU(), nn.Conv2d(inputs, outputs, 3, padding=1))


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(32, width)
        self.attend = nn.MultiheadAttention(width, width // 64, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        pixels = self.norm(x).flatten(2).mT
        attended: Tensor = self.attend(pixels, pixels, pixels, need_weights=False)[0]
        return x + attended.mT.reshape(x.shape)


class Block(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.first = convolution(inputs, width)
        self.time = nn.Linear(TIME_WIDTH, width)
        self.second = convolution(width, width)
        self.shortcut = nn.Identity() if inputs == width else nn.Conv2d(inputs, width, 1)
        self.attention = Attention(width) if width in WIDTHS[2:] else nn.Identity()

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        x = self.shortcut(x) + self.second(self.first(x) + self.time(time)[..., None, None])
        output: Tensor = self.attention(x)
        return output


class Level(nn.Module):
    """One resolution, with all the coarser ones inside it."""

    def __init__(self, inputs: int, width: int, *coarser: int) -> None:
        super().__init__()
        self.down = nn.ModuleList([Block(inputs, width), Block(width, width)])
        self.inner = Level(width, *coarser) if coarser else None
        below = coarser[0] if coarser else width
        self.up = nn.ModuleList([Block(below + width, width), Block(2 * width, width)])

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        skips = []
        for block in self.down:
            x = block(x, time)
            skips.append(x)
        if self.inner:
            x = functional.interpolate(self.inner(functional.avg_pool2d(x, 2), time), scale_factor=2)
        for block in self.up:
            x = block(torch.cat([x, skips.pop()], dim=1), time)
        return x


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.time = nn.Sequential(
            nn.Embedding(TIMES, TIME_WIDTH), nn.Linear(TIME_WIDTH, TIME_WIDTH), nn.SiLU()
        )
        self.stem = nn.Conv2d(3, WIDTHS[0], 3, padding=1)
        self.levels = Level(WIDTHS[0], *WIDTHS)
        self.head = convolution(WIDTHS[0], 3)

    def forward(self, images: Tensor, times: Tensor) -> Tensor:
        noise: Tensor = self.head(self.levels(self.stem(images), self.time(times)))
        return noise


def train(options: Options) -> None:
    model = build(options, UNet, Block)
    averages = [parameter.detach().clone() for parameter in model.parameters()]
    optimizer = optimizer_for(options, model.parameters(), "Adam", lr=2e-4)
    signal = (1 - torch.linspace(1e-4, 0.02, TIMES, device="cuda")).cumprod(0).view(-1, 1, 1, 1)
    for _ in range(STEPS):
        images = torch.rand(options.batch, 3, SIDE, SIDE, device="cuda")
        noise = torch.randn_like(images)
        times = torch.randint(TIMES, (options.batch,), device="cuda")
        noisy = signal[times].sqrt() * images + (1 - signal[times]).sqrt() * noise
        with torch.autocast("cuda", torch.bfloat16):
            loss = functional.mse_loss(model(noisy, times), noise)
        torch.autograd.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
        for average, parameter in zip(averages, model.parameters()):
            average.lerp_(parameter.detach(), 1e-3)


if __name__ == "__main__":
    run(train, REMEDIES, batch=24, failing_mib=1536)
