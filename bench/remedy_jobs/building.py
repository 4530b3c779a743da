"""Makes a job's model and optimizer, with the remedies that change them.

Libraries are imported where they are needed, so that a job runs without those that it does not use.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, Callable, Iterable, TypeVar

import torch
from harness import Options
from torch import nn
from torch.utils.checkpoint import checkpoint

if TYPE_CHECKING:
    from torch.distributed.fsdp import MixedPrecisionPolicy

Model = TypeVar("Model", bound=nn.Module)
Block = type  # the class of a model's repeated blocks


def build(
    options: Options, make: Callable[[], Model], block: Block, dtype: torch.dtype = torch.float32
) -> Model:
    """For a job that is not sharded of itself."""
    if options.remedy != "shard":
        return construct(options, make, block, "cuda", dtype)
    model = construct(options, make, block, "meta", dtype)
    shard(model, block, ranks=2)
    return model


def construct(
    options: Options, make: Callable[[], Model], block: Block, device: str, dtype: torch.dtype = torch.float32
) -> Model:
    torch.set_default_dtype(options.dtype(dtype))
    with torch.device(device):
        model = make()
    torch.set_default_dtype(torch.float32)
    if options.remedy == "checkpointing":
        checkpoint_blocks(model, block)
    elif options.remedy == "quantized-weights":
        quantize(model, block)
    elif options.remedy == "adapters":
        add_adapters(model, block)
    return model


def blocks_of(model: nn.Module, block: Block) -> list[nn.Module]:
    return [module for module in model.modules() if isinstance(module, block)]


def linear_layers_of(model: nn.Module, block: Block) -> list[str]:
    inside = {module for each in blocks_of(model, block) for module in each.modules()}
    return [name for name, layer in model.named_modules() if layer in inside and isinstance(layer, nn.Linear)]


def checkpoint_blocks(model: nn.Module, block: Block) -> None:
    if switch := getattr(model, "gradient_checkpointing_enable", None):
        switch({"use_reentrant": False})
        return
    for each in blocks_of(model, block):
        each.forward = partial(checkpoint, each.forward, use_reentrant=False)


def add_adapters(model: Any, block: Block) -> None:
    """PEFT changes the model in place, so its wrapper is not needed."""
    from peft import LoraConfig, get_peft_model

    get_peft_model(model, LoraConfig(r=8, target_modules=linear_layers_of(model, block)))


def quantize(model: Any, block: Block) -> None:
    from bitsandbytes.nn import Linear4bit, Params4bit

    for name in linear_layers_of(model, block):
        old = model.get_submodule(name)
        new = Linear4bit(old.in_features, old.out_features, False, old.weight.dtype, device="meta")
        new.weight = Params4bit(old.weight.data, compress_statistics=False, quant_type="nf4", module=new)
        new.bias = old.bias
        model.set_submodule(name, new.to("cuda"))
    model.is_loaded_in_4bit = True  # PEFT picks its layers by this
    # from_pretrained quantizes each weight as it is read, and never holds them all at full size.
    del old
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()


def shard(model: nn.Module, block: Block, ranks: int, precision: MixedPrecisionPolicy | None = None) -> None:
    """Takes a model on `meta`. This process is the first rank, and a fake group stands in for the rest."""
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", rank=0, world_size=ranks, store=FakeStore())
    mesh = init_device_mesh("cuda", (ranks,))
    for module in [*blocks_of(model, block), model]:
        fully_shard(module, mesh=mesh, mp_policy=precision or MixedPrecisionPolicy())
    model.to_empty(device="cuda")
    # In place of a checkpoint. Some buffers are indices, which must be in range on a real GPU.
    for tensor in [*model.parameters(), *model.buffers()]:
        nn.init.zeros_(tensor)


def optimizer_for(
    options: Options, parameters: Iterable[nn.Parameter], name: str = "AdamW", **settings: float
) -> torch.optim.Optimizer:
    kind: Callable[..., torch.optim.Optimizer] = getattr(torch.optim, name)
    if options.remedy == "fused-optimizer":
        kind = partial(kind, fused=True)
    elif options.remedy == "smaller-optimizer":
        import bitsandbytes

        kind = getattr(bitsandbytes.optim, f"{name}8bit")
    return kind([parameter for parameter in parameters if parameter.requires_grad], **settings)
