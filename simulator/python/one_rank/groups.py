"""Makes stores and process groups without the other ranks, and without a network."""

from __future__ import annotations

import functools
import os
from typing import Any

from . import gloo
from .place import RANK, WORLD_SIZE, CannotPlay, lacking

NCCL_ID_BYTES = 128

# PyTorch's C++ does not keep the Python half of a store alive.
stores: list[Any] = []


@functools.lru_cache(maxsize=None)
def store_class() -> Any:
    from torch._C import _distributed_c10d as c10d

    class Store(c10d.Store):
        """Never waits. It takes the arguments of any store, and ignores them."""

        host, port = "127.0.0.1", 29500

        def __init__(self, *_: Any, answer: bytes | None = None, **__: Any) -> None:
            super().__init__()
            self.answer = answer  # for a key that another rank would have set
            self.values: dict[str, bytes] = {}
            stores.append(self)

        def set(self, key: str, value: str | bytes) -> None:
            self.values[key] = value.encode() if isinstance(value, str) else value

        def get(self, key: str) -> bytes:
            value = self.values.get(key, self.answer)
            if value is None:
                raise lacking(f"the key {key!r} that another rank puts in a store")
            return value

        def add(self, key: str, amount: int) -> int:
            total = int(self.values.get(key, 0)) + amount
            self.set(key, str(total))
            return total

        def compare_set(self, key: str, expected: str, desired: str) -> bytes:
            if self.values.get(key, b"") == (expected.encode() if isinstance(expected, str) else expected):
                self.set(key, desired)
            return self.values.get(key, b"")

        def wait(self, keys: list[str], timeout: Any = None) -> None:
            pass

        def check(self, keys: list[str]) -> bool:
            return all(key in self.values for key in keys)

        def delete_key(self, key: str) -> bool:
            return self.values.pop(key, None) is not None

        def num_keys(self) -> int:
            return len(self.values)

        def clone(self) -> Store:
            return self

    return Store


def meet_nobody(module: Any) -> None:
    def rendezvous(url: str, rank: int, world_size: int | None, **_: Any) -> Any:
        if url.startswith("env:"):
            rank = int(os.environ.get("RANK", RANK)) if rank < 0 else rank
        yield (
            store_class()(),
            RANK if rank < 0 else rank,
            WORLD_SIZE if world_size in (None, -1) else world_size,
        )

    module._rendezvous_helper = rendezvous


def replace_stores(module: Any) -> None:
    if module.is_available():
        module.TCPStore = module.FileStore = store_class()


def start_nccl_alone(backend: Any) -> None:
    """All that it reads from its store is the communicator's id, and one of zeros has no other ranks."""
    initialize = backend.__init__

    def alone(self: Any, store: Any, *args: Any, **kwargs: Any) -> None:
        initialize(self, store_class()(answer=bytes(NCCL_ID_BYTES)), *args, **kwargs)

    backend.__init__ = alone
    # These have a thread poll the store, which would abort a Python that is exiting.
    os.environ.update(TORCH_NCCL_DUMP_ON_TIMEOUT="0", TORCH_NCCL_PROPAGATE_ERROR="0")


def make_groups_alone(c10d: Any) -> None:
    initialize = c10d.init_process_group

    @functools.wraps(initialize)
    def init_process_group(*args: Any, **kwargs: Any) -> None:
        # At this level every collective is first compared between the ranks.
        if c10d.get_debug_level() == c10d.DebugLevel.DETAIL:
            from torch._C._distributed_c10d import set_debug_level

            set_debug_level(c10d.DebugLevel.INFO)
        initialize(*args, **kwargs)
        rank, size = c10d.get_rank(), c10d.get_world_size()
        if (rank, size) != (RANK, WORLD_SIZE):
            raise CannotPlay(f"the job makes this process rank {rank} of {size}")

    def split_group(
        parent_pg: Any = None,
        split_ranks: Any = None,
        timeout: Any = None,
        pg_options: Any = None,
        group_desc: Any = None,
        backend: Any = None,
    ) -> Any:
        parent = parent_pg or c10d.group.WORLD
        ranks = c10d.get_process_group_ranks(parent)
        own = [[ranks[index] for index in part] for part in split_ranks if parent.rank() in part]
        backend = backend or c10d.get_backend(parent)
        return c10d.new_group(own[0], timeout, backend, pg_options, group_desc=group_desc) if own else None

    c10d.init_process_group = init_process_group
    c10d._store_based_barrier = lambda *_, **__: None
    # NCCL would learn a split's size from the other ranks. A new communicator is told it, and costs the same.
    c10d._get_split_source = lambda *_: None
    if hasattr(c10d, "split_group"):
        c10d.split_group = split_group
    if c10d.is_nccl_available():
        start_nccl_alone(c10d.ProcessGroupNCCL)
    if c10d.is_gloo_available():
        gloo.start_alone(c10d.ProcessGroupGloo)


CHANGES = {
    "torch.distributed": replace_stores,
    "torch.distributed.rendezvous": meet_nobody,
    "torch.distributed.distributed_c10d": make_groups_alone,
}
