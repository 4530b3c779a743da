"""Puts an operator's rule around each CUDA kernel. A dispatch mode would make autograd take other paths."""

from __future__ import annotations

import functools
import re
import warnings
from typing import Any

import torch

from . import rules
from .collectives import Collective, Resize
from .operators import Computed, Operator
from .wrapping import hidden, libraries, surround

# By an operator's name without its underscores. The first that matches decides.
RULES: list[tuple[str, type[Operator] | None]] = [
    (r"resize", Resize),
    # These write no values.
    (r"empty.*|resize.*|set|record_stream|is_pinned|is_set_to|assert_async", None),
    # It finds nothing, so that no step is skipped.
    (r"amp_foreach_non_finite_check_and_unscale", None),
    # What a model's layers and optimizer compute is never known, and would take the host long.
    (r".*(backward|conv(?!ert)|attention|norm|cudnn|cslt|rnn|fused|foreach|sparse|nested).*", Operator),
    (r"(.*_|b|add|addb|baddb)?m[mv](_.*)?", Operator),
    (r"local_scalar_dense", rules.Item),
    (r"copy", rules.Copy),
    (r"fill|zero", rules.Fill),
    (r"scatter|index_put_impl|index_copy", rules.Scatter),
    (r"multinomial", rules.Sample),
    (r"argmax|argmin|topk|sort", rules.Choice),
    (r"[gl][te]", rules.Comparison),
    (r"eq|ne", rules.Equality),
    (r"any|all", rules.Check),
    (r"sum", rules.Sum),
    (r"nonzero", rules.Count),
    (r"unique_dim.*", rules.UniqueRows),
    (r"unique.*", rules.Unique),
]
BY_NAME = re.compile("|".join(f"(?P<rule{index}>{pattern})" for index, (pattern, _) in enumerate(RULES)))
# These mark a tensor on the GPU as a mere number, and Python cannot be handed such a one.
MAKES_NUMBER_ON_GPU = re.compile(r"(pow|bucketize|searchsorted)\.Scalar(_out)?|isin\..*Scalar.*")


def rule_for(op: Any) -> type[Operator] | None:
    schema = op._schema
    if op.namespace == "c10d":
        return Collective
    match = BY_NAME.fullmatch(schema.name.partition("::")[2].strip("_"))
    if op.is_view or match:
        return None if op.is_view or not match else RULES[int(str(match.lastgroup)[len("rule") :])][1]
    names = [formal.name for formal in schema.arguments]
    if "dim" in names and [returned.name for returned in schema.returns] == ["values", "indices"]:
        return rules.Choice
    if schema.returns and schema.returns[-1].name == "info":
        return rules.Factorization
    if torch.Tag.nondeterministic_seeded in op.tags:
        return rules.Random if "generator" in names else Operator
    return Computed


@hidden
def call_with_tensors(overloads: Any, first: Any, second: Any, **options: Any) -> Any:
    tensor, number = (first, second) if isinstance(first, torch.Tensor) else (second, first)
    made = tensor.new_full((), number, dtype=torch.result_type(tensor, number))
    return overloads(*((tensor, made) if tensor is first else (made, tensor)), **options)


def wrap(full_name: str) -> None:
    space, _, rest = full_name.partition("::")
    name, _, overload = rest.partition(".")
    if space not in libraries:
        return
    op = getattr(getattr(getattr(torch.ops, space), name), overload or "default")
    rule = rule_for(op)
    if MAKES_NUMBER_ON_GPU.fullmatch(rest):
        libraries[space].impl(rest, "CUDA", functools.partial(call_with_tensors, op.overloadpacket), False)
    elif rule is not None:
        follower = rule(op)
        surround(op, follower.before, follower.kernel(), follower.after)


def wrap_all() -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that a kernel is overridden
        for name in {"aten::copy_", *torch._C._dispatch_get_registrations_for_dispatch_key("CUDA")}:
            wrap(name)
