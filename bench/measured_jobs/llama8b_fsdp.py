"""Llama 3 8B under FSDP2 on eight GPUs, one sequence of 8192 tokens each: llama8b_fsdp.py default|never.

The argument says whether layers are sharded again after their forward pass. Start it with torchrun.
Without torchrun, one process plays rank 0 of eight over PyTorch's fake backend.
"""

import itertools
import os
import sys
from typing import Any

import torch
import torch.distributed as dist
from peaks import print_peaks
from torch import nn
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.nn import functional as F
from torch.utils.checkpoint import CheckpointPolicy, create_selective_checkpoint_contexts

LENGTH, WIDTH, INNER, VOCABULARY = 8192, 4096, 14336, 128256


def linear(inputs: int, outputs: int) -> nn.Linear:
    return nn.Linear(inputs, outputs, bias=False)


class Norm(nn.Module):
    """Unfused and in float32, as the source's was."""

    def __init__(self) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.empty(WIDTH))

    def forward(self, x: torch.Tensor) -> Any:
        wide = x.float()
        wide = wide * (wide.pow(2).mean(-1, keepdim=True) + 1e-5).rsqrt()
        wide = wide.to(x.dtype)
        return wide * self.scale


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.q, self.k, self.v, self.o = (linear(WIDTH, n) for n in (WIDTH, 1024, 1024, WIDTH))
        self.gate, self.down, self.up = linear(WIDTH, INNER), linear(INNER, WIDTH), linear(WIDTH, INNER)
        self.first, self.second = Norm(), Norm()

    def attend(self, x: torch.Tensor) -> Any:
        q, k, v = (f(x).unflatten(2, (-1, 128)) for f in (self.q, self.k, self.v))
        pairs = [torch.view_as_complex(t.float().unflatten(3, (64, 2))) for t in (q, k)]
        pairs = [torch.view_as_real(t * angles).flatten(3) for t in pairs]
        q, k = (t.bfloat16() for t in pairs)
        del pairs
        k, v = (t[:, :, :, None].expand(-1, -1, -1, 4, -1).flatten(2, 3) for t in (k, v))
        q, k, v = (t.transpose(1, 2) for t in (q, k, v))
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.o(mixed.transpose(1, 2).flatten(2))

    def feed_forward(self, x: torch.Tensor) -> Any:
        return self.down(F.silu(self.gate(x)) * self.up(x))

    def forward(self, x: torch.Tensor) -> Any:
        x = x + self.attend(self.first(x))
        return x + self.feed_forward(self.second(x))


def what_to_keep() -> Any:
    """Keeps attention's result and every other matrix product. The rest is computed again."""
    alternation = {False: itertools.cycle([True, False]), True: itertools.cycle([True, False])}

    def policy(context: Any, operator: Any, *args: Any, **kwargs: Any) -> CheckpointPolicy:
        keep = operator == torch.ops.aten._scaled_dot_product_flash_attention.default
        if operator == torch.ops.aten.mm.default:
            keep = next(alternation[context.is_recompute])
        return CheckpointPolicy.MUST_SAVE if keep else CheckpointPolicy.PREFER_RECOMPUTE

    return create_selective_checkpoint_contexts(policy)  # type: ignore[no-untyped-call]


if "RANK" in os.environ:
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl")
else:
    from torch.testing._internal.distributed.fake_pg import FakeStore

    dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=8)
torch.backends.cuda.enable_cudnn_sdp(False)  # the source's PyTorch chose FlashAttention on Hopper

with torch.device("meta"):
    layers = [
        checkpoint_wrapper(Layer(), context_fn=what_to_keep, preserve_rng_state=False) for _ in range(32)
    ]
    model = nn.Sequential(nn.Embedding(VOCABULARY, WIDTH), *layers, Norm(), linear(WIDTH, VOCABULARY))
assert sum(p.numel() for p in model.parameters()) == 8_030_261_248  # as the source reports
common: Any = {
    "mesh": dist.device_mesh.init_device_mesh("cuda", (8,)),
    "mp_policy": MixedPrecisionPolicy(torch.bfloat16, torch.float32),
}
for layer in layers:
    fully_shard(layer, reshard_after_forward=sys.argv[1] == "default" and layer is not layers[-1], **common)
fully_shard(model, reshard_after_forward=False, **common)  # the source's PyTorch never sharded the root again
model.to_empty(device="cuda")
angles = torch.ones(LENGTH, 1, 64, dtype=torch.complex64, device="cuda")
optimizer = torch.optim.AdamW(model.parameters(), foreach=True)

tokens = torch.randint(VOCABULARY, (1, LENGTH)).cuda()
for step in range(3):
    if step == 1:
        torch.cuda.reset_peak_memory_stats()
    optimizer.zero_grad()
    logits = model(tokens)
    loss = F.cross_entropy(logits.flatten(0, 1).float(), tokens[0])
    del logits
    loss.backward()  # type: ignore[no-untyped-call]
    nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
    optimizer.step()
if dist.get_rank() == 0:
    print_peaks()
dist.destroy_process_group()
