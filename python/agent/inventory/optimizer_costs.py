"""What each of PyTorch's optimizers keeps and borrows, from the sources in torch/optim."""

from __future__ import annotations

from typing import Iterable, NamedTuple

from .reading import is_set, lineage, namespaces


class Cost(NamedTuple):
    """In copies of the parameters."""

    state: int
    foreach: int  # temporaries of a whole group at once
    loop: int  # temporaries of one parameter, when they are updated one by one
    leftover: int  # how many of those are still alive during the next parameter's update


class Need(NamedTuple):
    state_bytes: int
    step_bytes: int


_SCALAR_BYTES = 512


def algorithm_of(optimizer: object) -> str:
    """Other libraries reuse PyTorch's class names for optimizers with other needs."""
    for name, namespace in zip(lineage(optimizer), namespaces(optimizer)):
        module = namespace.get("__module__")
        if name == "FusedAdam" or (type(module) is str and module.startswith("torch.optim.")):
            return name
    return ""


def _cost(algorithm: str, settings: dict[str, object]) -> Cost | None:
    def on(name: str) -> int:
        return int(is_set(settings.get(name)))

    decays = on("weight_decay") and not (algorithm == "AdamW" or on("decoupled_weight_decay"))
    # Weight decay and `maximize` change a copy of the gradients.
    copy = int(decays or on("maximize"))
    adam = Cost(2 + on("amsgrad"), 1, 2 + copy, 1)
    return {
        "Adam": adam,
        "AdamW": adam,
        "FusedAdam": Cost(2, 0, 0, 0),
        "SGD": Cost(on("momentum"), copy, copy + on("nesterov"), 0),
        "RMSprop": Cost(1 + on("momentum") + on("centered"), 1 + copy, 1 + copy, 1),
        "Adagrad": Cost(1, 2, 1 + copy, 1),
        "Adadelta": Cost(2, 2 + copy, 2 + copy, 1),
        "Adamax": Cost(2, 1, 1 + copy, 0),
        "NAdam": Cost(2, 1 + copy, 2 + copy, 1),
        "RAdam": Cost(2, 1, 3 + copy, 0),
        "ASGD": Cost(1, 1 + on("maximize"), copy, 0),
    }.get(algorithm)


def need_of(algorithm: str, settings: dict[str, object], sizes: list[int], can_batch: bool) -> Need | None:
    """For one group, whose parameters have these sizes. None if the algorithm is unknown."""
    cost = _cost(algorithm, settings)
    if cost is None:
        return None
    is_fused = is_set(settings.get("fused"))
    state = cost.state * sum(sizes) + _scalars(algorithm, settings) * _SCALAR_BYTES * len(sizes)
    foreach = settings.get("foreach")
    # Saying `fused=False` turns off the default of foreach too.
    if foreach is None and settings.get("fused") is None:
        foreach = can_batch and not is_set(settings.get("differentiable"))
    if is_fused:
        return Need(state, 0)
    if is_set(foreach):
        return Need(state, cost.foreach * sum(sizes))
    steps = (cost.leftover * last + cost.loop * size for last, size in zip([0, *sizes], sizes))
    return Need(state, max(steps, default=0))


def _scalars(algorithm: str, settings: dict[str, object]) -> int:
    """How many counters each parameter has on its device."""
    if algorithm == "ASGD":
        return 3
    if algorithm == "SGD" or not (is_set(settings.get("fused")) or is_set(settings.get("capturable"))):
        return 0
    return 2 if algorithm == "NAdam" else 1


def combined(needs: Iterable[Need | None]) -> Need | None:
    """Groups and optimizers step one after another."""
    state = step = 0
    for need in needs:
        if need is None:
            return None
        state, step = state + need.state_bytes, max(step, need.step_bytes)
    return Need(state, step)
