"""What one other rank would send, where NCCL's stand-in has nothing of this rank's to repeat."""

from __future__ import annotations

import functools
import inspect
import pickle
from typing import Any, Callable

from ..log import log
from .gloo import gather
from .place import lacking, say

# Whole numbers in a tensor no larger than this may be a shape, a length or a flag.
MOST_NUMBERS = 64


def decides_sizes(tensor: Any) -> bool:
    return 0 < tensor.numel() <= MOST_NUMBERS and not (tensor.is_floating_point() or tensor.is_complex())


def echo_numbers(c10d: Any) -> None:
    """A rank receives the numbers that it last sent in that shape. Other data may be anything."""
    send, receive, batch = c10d.ProcessGroup.send, c10d.ProcessGroup.recv, c10d.batch_isend_irecv
    sent: dict[Any, Any] = {}

    def keep(tensor: Any) -> None:
        if decides_sizes(tensor):
            sent[tensor.shape, tensor.dtype] = tensor.to("cpu", copy=True)

    def send_and_keep(self: Any, tensors: Any, *args: Any, **kwargs: Any) -> Any:
        keep(tensors[0])
        return send(self, tensors, *args, **kwargs)

    def receive_kept(self: Any, tensors: Any, *args: Any, **kwargs: Any) -> Any:
        for tensor in filter(decides_sizes, tensors):
            if (tensor.shape, tensor.dtype) not in sent:
                raise lacking("whole numbers that another rank sends, such as a pipeline's shapes")
            tensor.copy_(sent[tensor.shape, tensor.dtype])
        return receive(self, tensors, *args, **kwargs)

    @functools.wraps(batch)
    def batch_isend_irecv(p2p_op_list: Any) -> Any:
        for operation in p2p_op_list:
            if operation.op is c10d.isend:
                keep(operation.tensor)
        return batch(p2p_op_list)

    c10d.ProcessGroup.send, c10d.ProcessGroup.recv = send_and_keep, receive_kept
    c10d.batch_isend_irecv = batch_isend_irecv


def repeat_in_gather(c10d: Any) -> None:
    """Over NCCL its root only receives."""
    collect = c10d.ProcessGroup.gather

    def gather_own(self: Any, outputs: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        gather(outputs, inputs.detach() if hasattr(inputs, "detach") else [one.detach() for one in inputs])
        return collect(self, outputs, inputs, *args, **kwargs)

    c10d.ProcessGroup.gather = gather_own


@functools.lru_cache(maxsize=None)
def report_placeholder(source: int) -> None:
    log("unanswered", f"an object that rank {source} sends")
    say(
        f"rank {source} does not run, so None stands for an object that it sends; "
        f"if that matters, use --as-rank {source}"
    )


def keep_own_objects(c10d: Any, name: str, receive: Callable[[dict[str, Any], int], list[Any]]) -> None:
    """Changes a function by which one rank sends objects to all. `receive` gives this rank's share."""
    function = getattr(c10d, name)
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        group = given.get("group") or c10d.group.WORLD
        if group is None or c10d._rank_not_in_group(group):
            return function(*args, **kwargs)
        source = given.get("src") or 0
        if given.get("group_src") is not None:
            source = c10d.get_global_rank(group, given["group_src"])
        if source == c10d.get_rank():
            return function(*args, **kwargs)
        # The first use of a group takes its memory.
        c10d.broadcast(
            c10d.torch.empty(1, device=given.get("device") or object_device(c10d, group)), source, group
        )
        if any(one is None for one in receive(given, group.rank())):
            report_placeholder(source)
        return None

    setattr(c10d, name, call)


def object_device(c10d: Any, group: Any) -> Any:
    return (getattr(c10d, "_get_object_coll_device", None) or c10d._get_pg_default_device)(group)


def own_share(given: dict[str, Any], rank: int) -> list[Any]:
    inputs, output = given.get("scatter_object_input_list") or [], given["scatter_object_output_list"]
    if rank < len(inputs):
        output[0] = inputs[rank]
    return [output[0]]


def repeat_objects(c10d: Any) -> None:
    """Those of hundreds of ranks would be too large for NCCL's stand-in, so only None goes through it."""
    to_all, to_one = c10d.all_gather_object, c10d.gather_object

    def repeat(objects: list[Any] | None, own: Any, group: Any) -> None:
        if objects is not None and not c10d._rank_not_in_group(group):
            pickled = pickle.dumps(own)
            for rank in range(c10d.get_world_size(group)):
                objects[rank] = pickle.loads(pickled)

    @functools.wraps(to_all)
    def all_gather_object(object_list: Any, obj: Any, group: Any = None, **options: Any) -> None:
        to_all(object_list, None, group, **options)
        repeat(object_list, obj, group)

    @functools.wraps(to_one)
    def gather_object(
        obj: Any, object_gather_list: Any = None, dst: Any = None, group: Any = None, **options: Any
    ) -> None:
        to_one(None, object_gather_list, dst, group, **options)
        repeat(object_gather_list or None, obj, group)

    c10d.all_gather_object, c10d.gather_object = all_gather_object, gather_object


def refuse_objects(*_: Any, **__: Any) -> None:
    raise lacking("an object that another rank sends to it")


def change_collectives(c10d: Any) -> None:
    echo_numbers(c10d)
    repeat_in_gather(c10d)
    repeat_objects(c10d)
    keep_own_objects(c10d, "broadcast_object_list", lambda given, _: given["object_list"])
    keep_own_objects(c10d, "scatter_object_list", own_share)
    c10d.recv_object_list = refuse_objects


CHANGES = {"torch.distributed.distributed_c10d": change_collectives}
