"""Gloo's collectives, as they would be if every rank held this one's data.

Gloo is told to connect to a rank only at its first use, and is then never used: PyTorch's operators, through
which both Python and C++ call it, are answered here.
"""

from __future__ import annotations

import datetime
import functools
from typing import Any, Callable

from .place import CannotPlay, lacking


def flattened(tensors: Any) -> list[Any]:
    return [one for part in tensors for one in flattened(part)] if isinstance(tensors, list) else [tensors]


def repeat(output: Any, piece: Any) -> None:
    """Fills the output with the piece, as often as it fits."""
    if piece.numel() and output.numel() % piece.numel() == 0:
        if output.numel() == piece.numel():
            output.copy_(piece.reshape(output.shape))
        else:
            output.view(-1, piece.numel()).copy_(piece.reshape(-1))


def reduce(tensors: Any, group: Any, operation: Any, *_: Any) -> None:
    from torch.distributed import ReduceOp

    kind = ReduceOp.RedOpType(operation.op())
    for tensor in flattened(tensors):
        if kind == ReduceOp.SUM and str(tensor.dtype) != "torch.bool":
            tensor.mul_(group.size())
        elif kind == ReduceOp.PRODUCT:
            tensor.pow_(group.size())
        elif kind == ReduceOp.BXOR and group.size() % 2 == 0:
            tensor.zero_()


def reduce_to_root(tensors: Any, group: Any, operation: Any, root: int, *_: Any) -> None:
    if group.rank() == root:
        reduce(tensors, group, operation)


def gather(outputs: Any, inputs: Any, *_: Any) -> None:
    pieces = flattened(inputs)
    for index, output in enumerate(flattened(outputs)):
        repeat(output, pieces[index % len(pieces)])


def deal(outputs: Any, inputs: Any, group: Any, *_: Any) -> None:
    """Each input is a list or a tensor with a piece for each rank. Only a scatter's root has any."""
    for output, whole in zip(flattened(outputs), inputs if isinstance(inputs, list) else [inputs]):
        pieces = whole if isinstance(whole, list) else whole.reshape(group.size(), -1)
        repeat(output, pieces[group.rank()])


def reduce_scatter(outputs: Any, inputs: Any, group: Any, operation: Any, *_: Any) -> None:
    deal(outputs, inputs, group)
    reduce(outputs, group, operation)


def exchange_lists(outputs: Any, inputs: Any, group: Any, *_: Any) -> None:
    gather(outputs, inputs[group.rank()])


def exchange(output: Any, whole: Any, group: Any, _: Any, sizes: list[int], *__: Any) -> None:
    repeat(output, (whole.split(sizes) if sizes else whole.tensor_split(group.size()))[group.rank()])


def leave(*_: Any) -> None:
    pass


def refuse_any_source(*_: Any) -> None:
    raise lacking("a message from whichever rank sends first")


ANSWERS: dict[Callable[..., None], str] = {
    reduce: "allreduce_ allreduce_coalesced_",
    reduce_to_root: "reduce_",
    gather: "allgather_ _allgather_base_ allgather_coalesced_ allgather_into_tensor_coalesced_ "
    "gather_ gather_into_tensor_",
    deal: "scatter_",
    reduce_scatter: "reduce_scatter_ _reduce_scatter_base_ reduce_scatter_tensor_coalesced_",
    exchange_lists: "alltoall_",
    exchange: "alltoall_base_",
    leave: "broadcast_ barrier monitored_barrier_ send recv_",
    refuse_any_source: "recv_any_source_",
}


def kernel(operator: Any, answer: Callable[..., None]) -> Callable[..., Any]:
    import torch
    from torch._C import _distributed_c10d as c10d

    at = [argument.name for argument in operator._schema.arguments].index("process_group")
    results = len(operator._schema.returns)
    later_keys = torch._C._dispatch_keyset_full_after(torch._C.DispatchKey.BackendSelect)

    def run(keys: Any, *args: Any) -> Any:
        group = c10d.ProcessGroup.unbox(args[at])
        backend = group._get_backend(flattened(list(args[:at]))[0].device)
        if backend.name() != "gloo":
            return operator.redispatch(keys & later_keys, *args)
        with torch.no_grad():
            answer(*args[:at], group, *args[at + 1 :])
        done: Any = torch.futures.Future()
        done.set_result(flattened(args[0]))
        work = c10d._create_work_from_future(done).boxed()  # type: ignore[attr-defined]
        return [None, work, (args[0], work)][results]

    return run


@functools.lru_cache(maxsize=None)
def answer_operators() -> Any:
    """The kernels last as long as the result."""
    import torch

    library: Any = torch.library.Library("c10d", "IMPL")  # type: ignore[no-untyped-call]
    for answer, names in ANSWERS.items():
        for name in names.split():
            if hasattr(torch.ops.c10d, name):
                operator = getattr(torch.ops.c10d, name).default
                library.impl(name, kernel(operator, answer), "BackendSelect", with_keyset=True)
    return library


def start_alone(backend: Any) -> None:
    initialize = backend.__init__

    def alone(self: Any, store: Any, rank: int, size: int, *_: Any, **__: Any) -> None:
        from torch._C._distributed_c10d import HashStore

        options = backend._Options()
        options._timeout = datetime.timedelta(seconds=5)  # for an operator that is newer than ANSWERS
        # Not the interface that the job names, which is its cluster's.
        try:
            options._devices = [backend.create_device(hostname="127.0.0.1", lazy_init=True)]
        except TypeError:
            raise CannotPlay("its Gloo groups need a newer PyTorch, such as 2.11") from None
        answer_operators()
        initialize(self, HashStore(), rank, size, options)

    backend.__init__ = alone
