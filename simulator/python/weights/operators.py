"""Skips the host's work on hollow tensors.

An operator that is not listed here runs as usual, on zeros. That costs time and memory, and harms nothing.
"""

from __future__ import annotations

import functools
from typing import Any

import torch

from . import hollow, pages
from .hollow import Origin, is_large, origin_of
from .kernels import Kernel, around_host_kernel, before_device_kernel

# Beside those that PyTorch tags as pointwise or as reductions.
SKIPPED = {
    *("uniform_", "normal_", "bernoulli_", "exponential_", "log_normal_", "cauchy_", "eye"),
    *("cat", "mm", "addmm", "addmm_", "bmm", "dot", "norm", "linalg_vector_norm"),
    *("_fused_adam_", "_fused_adamw_", "_fused_sgd_", "_fused_adagrad_"),
    "_amp_foreach_non_finite_check_and_unscale_",
}
SKIPPED_TAGS = {"pointwise", "reduction"}


def tensors_in(values: Any) -> list[torch.Tensor]:
    flat = (each for value in values for each in (value if isinstance(value, (list, tuple)) else (value,)))
    return [each for each in flat if isinstance(each, torch.Tensor)]


def on_meta(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [on_meta(each) for each in value]
    if isinstance(value, torch.Tensor):
        return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device="meta")
    return value


def skip_in_place(operator: Any, origin: Origin, args: Any) -> bool:
    written = tensors_in(args[:1])
    if operator._schema.returns:
        return (
            is_large(written[0]) and written[0].is_floating_point() and hollow.take_over(written[0], origin)
        )
    return any(origin_of(tensor) for tensor in written)


def made_up_result(operator: Any, origin: Origin, args: Any, kwargs: Any) -> torch.Tensor | None:
    """None where it must be computed: a test such as `isfinite` is not false of zeros."""
    try:
        like = operator(*on_meta(args), **{name: on_meta(value) for name, value in kwargs.items()})
    except Exception:  # the real kernel has the error that the job expects, if there is one
        return None
    if not isinstance(like, torch.Tensor) or not like.is_floating_point():
        return None
    result: torch.Tensor | None = kwargs.get("out")
    if result is None:
        result = torch.empty_strided(like.shape, like.stride(), dtype=like.dtype, device="cpu")
    elif result.shape != like.shape:
        result.resize_(like.shape)
    if not is_large(result):
        return result.zero_()
    return result if hollow.take_over(result, origin) else None


def compute(operator: Any, run: Kernel, /, *args: Any, **kwargs: Any) -> Any:
    origin = max(map(origin_of, tensors_in(args)), default=Origin.NONE)
    if origin and operator._schema.arguments[0].is_write:
        if skip_in_place(operator, origin, args):
            return args[0] if operator._schema.returns else None
    elif origin or origin_of(kwargs.get("out")) is Origin.WEIGHTS:
        result = made_up_result(operator, origin or Origin.WEIGHTS, args, kwargs)
        if result is not None:
            return result
    elif origin_of(kwargs.get("out")):
        hollow.mark(kwargs["out"], Origin.NONE)
    return run(*args, **kwargs)


def zero(run: Kernel, tensor: torch.Tensor) -> Any:
    """Any large tensor of zeros is free until it is written, whatever it is for."""
    return tensor if is_large(tensor) and pages.clear(tensor) else run(tensor)


def fill(run: Kernel, tensor: torch.Tensor, value: Any) -> Any:
    if origin_of(tensor) is Origin.WEIGHTS:
        return tensor
    if is_large(tensor) and repr(value) in ("0", "0.0") and pages.clear(tensor):
        return tensor
    if origin_of(tensor):
        hollow.mark(tensor, Origin.NONE)
    return run(tensor, value)


def empty_like(run: Kernel, model: torch.Tensor, **options: Any) -> Any:
    """An optimizer makes its state so."""
    tensor = run(model, **options)
    if origin_of(model) and is_large(tensor) and tensor.is_floating_point():
        hollow.take_over(tensor, Origin.BUFFER)
    return tensor


def copy_on_host(run: Kernel, target: torch.Tensor, source: Any, *args: Any) -> Any:
    if is_large(target) and isinstance(source, torch.Tensor) and source.shape == target.shape:
        if origin_of(target) is Origin.WEIGHTS:
            return target
        if origin_of(source):
            if hollow.take_over(target, origin_of(source)):
                if hollow.fills_storage(target) and origin_of(target):
                    hollow.mark(target, origin_of(source))
                return target
        elif is_large(source) and pages.is_zeros(source) and pages.clear(target):
            return target
    if origin_of(target) is Origin.BUFFER and not origin_of(source):
        hollow.mark(target, Origin.NONE)
    return run(target, source, *args)


def note_copy_from_device(target: torch.Tensor, source: torch.Tensor, *_: Any) -> None:
    """The driver skips a long copy, and leaves zeros."""
    if is_large(target) and target.is_floating_point() and source.nbytes > hollow.LARGEST_KEPT:
        hollow.take_over(target, Origin.BUFFER)


def skip_truncated_normal() -> None:
    """PyTorch 2.16 draws until a mask is empty, and masks are computed."""
    draw = torch.nn.init._no_grad_trunc_normal_

    @functools.wraps(draw)
    def draw_unless_hollow(tensor: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        return tensor if origin_of(tensor) is Origin.WEIGHTS else draw(tensor, *args, **kwargs)

    torch.nn.init._no_grad_trunc_normal_ = draw_unless_hollow


def skipped_operators() -> list[Any]:
    operators = []
    for full_name in torch._C._dispatch_get_registrations_for_dispatch_key("CPU"):
        space, _, name = full_name.partition("::")
        name, _, overload = name.partition(".")
        if space == "aten":
            operator = getattr(getattr(torch.ops.aten, name), overload or "default")
            if name in SKIPPED or any(tag.name in SKIPPED_TAGS for tag in operator.tags):
                operators.append(operator)
    return operators


def change_torch(_: Any) -> None:
    aten = torch.ops.aten
    kernels: dict[Any, Kernel] = {each: functools.partial(compute, each) for each in skipped_operators()}
    kernels[aten.zero_.default] = zero
    kernels[aten.fill_.Scalar] = fill
    kernels[aten.empty_like.default] = empty_like
    kernels[aten.copy_.default] = copy_on_host
    for operator, around in kernels.items():
        around_host_kernel(operator, around)
    before_device_kernel(aten.copy_.default, note_copy_from_device)
    torch.nn.modules.module.register_module_parameter_registration_hook(hollow.note_parameter)
    skip_truncated_normal()
