"""What simulated ranks tell each other. A rank is a thread here, unless it has to die."""

import os
import re
from ctypes import CDLL, Structure, byref, c_char, c_char_p, c_float, c_int, c_size_t, c_void_p
from multiprocessing.pool import ThreadPool

import numpy as np
from on_simulator import KIB, on_simulator

INT32, FLOAT32, NO_COLOR, REMOTE_ERROR, INVALID_ARGUMENT = 2, 7, -1, 6, 4
SUM, PRODUCT, MAXIMUM, MINIMUM, AVERAGE = range(5)


class UniqueId(Structure):
    _fields_ = [("bytes", c_char * 128)]


def call(name, *arguments):
    """Arrays stand for device memory, which is the host's."""
    words = [c_void_p(one.ctypes.data) if isinstance(one, np.ndarray) else one for one in arguments]
    words = [c_size_t(one) if isinstance(one, int) and one >= 0 else one for one in words]
    return getattr(CDLL("libnccl.so.2"), f"nccl{name}")(*words, None)


def ints(*values):
    return np.array(values, np.int32)


def new_id():
    assert call("GetUniqueId", byref(unique := UniqueId())) == 0
    return unique


def join(unique, size, rank):
    assert call("CommInitRank", byref(communicator := c_void_p()), size, unique, rank) == 0
    return communicator


def communicators(size):
    unique = new_id()
    return [join(unique, size, rank) for rank in range(size)]


def on_each(function, *columns):
    with ThreadPool(len(columns[0])) as ranks:
        return ranks.starmap(function, zip(*columns), chunksize=1)


@on_simulator("1x16GiB")
def test_a_split_gives_each_rank_its_groups_size_and_its_place():
    def split(parent, color, key):
        assert call("CommSplit", parent, color, key, byref(child := c_void_p())) == 0
        return child

    def place(communicator):
        assert call("CommCount", communicator, byref(size := c_int())) == 0
        assert call("CommUserRank", communicator, byref(rank := c_int())) == 0
        return rank.value, size.value

    def split_all(parents, colors, keys):
        children = on_each(split, parents, colors, keys)
        return children, [place(child) if child else None for child in children]

    def total(communicator, own):
        assert call("AllReduce", own, own, 1, INT32, SUM, communicator) == 0
        return own[0]

    world = communicators(4)
    halves, places = split_all(world, [0, 1, 0, 1], [0, 0, 0, 0])
    assert places == [(0, 2), (0, 2), (1, 2), (1, 2)]
    assert split_all(world, [7, 7, NO_COLOR, 7], [30, 20, 0, 10])[1] == [(2, 3), (1, 3), None, (0, 3)]
    assert split_all(halves, [0, 0, 0, 1], [1, 0, 0, 0])[1] == [(1, 2), (0, 1), (0, 2), (0, 1)]
    assert on_each(total, halves, [ints(10**rank) for rank in range(4)]) == [101, 1010, 101, 1010]


@on_simulator("1x16GiB")
def test_each_collective_delivers():
    world = communicators(3)

    def outputs(name, *options):
        def take_part(rank):
            output = ints(0, 0, 0)
            assert call(name, ints(1, 2, 3) + 10 * rank, output, 1, INT32, *options, world[rank]) == 0
            return output.tolist()

        return on_each(take_part, range(3))

    for operator, result in {SUM: 33, PRODUCT: 231, MAXIMUM: 21, MINIMUM: 1, AVERAGE: 11}.items():
        assert outputs("AllReduce", operator) == [[result, 0, 0]] * 3
    assert outputs("Reduce", SUM, 1) == [[0, 0, 0], [33, 0, 0], [0, 0, 0]]
    assert outputs("ReduceScatter", SUM) == [[33, 0, 0], [36, 0, 0], [39, 0, 0]]
    assert outputs("Broadcast", 2) == [[21, 0, 0]] * 3
    assert outputs("AllGather") == [[1, 11, 21]] * 3
    assert outputs("Gather", 2) == [[0, 0, 0], [0, 0, 0], [1, 11, 21]]
    assert outputs("Scatter", 1) == [[11, 0, 0], [12, 0, 0], [13, 0, 0]]
    assert outputs("AlltoAll") == [[1, 11, 21], [2, 12, 22], [3, 13, 23]]


@on_simulator("2x16GiB")
def test_one_thread_drives_all_ranks_in_a_group():
    assert call("CommInitAll", world := (c_void_p * 2)(), 2, None) == 0
    sent, received = [ints(5), ints(6)], [ints(0, 0), ints(0, 0)]
    scaled = [np.array([1], np.float32), np.array([10], np.float32)]
    call("GroupStart")
    for rank, communicator in enumerate(map(c_void_p, world)):
        for peer in 0, 1:
            assert call("Recv", received[rank][peer:], 1, INT32, peer, communicator) == 0
            assert call("Send", sent[rank], 1, INT32, peer, communicator) == 0
        factor, operator = c_float(2 + rank), c_int()
        assert call("RedOpCreatePreMulSum", byref(operator), byref(factor), FLOAT32, 1, communicator) == 0
        assert call("AllReduce", scaled[rank], scaled[rank], 1, FLOAT32, operator, communicator) == 0
        assert call("RedOpDestroy", operator, communicator) == 0
    assert call("GroupEnd") == 0
    assert [one.tolist() for one in received + scaled] == [[5, 6], [5, 6], [32], [32]]


@on_simulator("1x16GiB")
def test_short_floats_are_summed_as_pytorch_rounds_them():
    import torch

    world = communicators(2)
    for code, dtype in {
        6: torch.half,
        9: torch.bfloat16,
        10: torch.float8_e4m3fn,
        11: torch.float8_e5m2,
    }.items():
        bits = np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}")
        parts = [bits, np.random.default_rng(0).permutation(bits)]
        left, right = (torch.from_numpy(part).view(dtype).double() for part in parts)
        exact = (left + right).clamp(-448, 448) if dtype == torch.float8_e4m3fn else left + right
        call("GroupStart")
        for part, communicator in zip(parts, world):
            call("AllReduce", part, part, len(part), code, SUM, communicator)
        assert call("GroupEnd") == 0
        found = torch.from_numpy(bits).view(dtype).double()
        torch.testing.assert_close(found, exact.to(dtype).double(), rtol=0, atol=0, equal_nan=True)


@on_simulator("1x16GiB", copy_limit=KIB)
def test_a_large_collective_neither_waits_nor_writes():
    output = np.zeros(257, np.float32)
    assert call("AllReduce", output + 1, output, 257, FLOAT32, SUM, communicators(2)[0]) == 0
    assert not output.any()


@on_simulator("1x16GiB", rank=1)
def test_where_no_other_rank_runs_a_broadcast_from_each_gathers_this_ranks_data():
    communicator, slots = join(new_id(), 3, 1), ints(-1, 5, -1)

    def broadcast_from_each():
        for root in range(3):
            assert call("Bcast", slots[root:], 1, INT32, root, communicator) == 0

    broadcast_from_each()
    assert slots.tolist() == [-1, 5, -1]
    call("GroupStart")
    broadcast_from_each()
    assert call("GroupEnd") == 0
    assert slots.tolist() == [5, 5, 5]


ENDED = "rank 0.*broadcast.* 4 bytes.*rank 1.*ended"


@on_simulator("1x16GiB", says=(ENDED,))
def test_a_killed_rank_ends_the_wait_once_what_it_sent_is_read():
    unique, value = new_id(), ints(0)
    if os.fork() == 0:
        call("Bcast", ints(7), 1, INT32, 1, join(unique, 2, 1))
        os.kill(os.getpid(), 9)
    communicator = join(unique, 2, 0)
    assert (call("Bcast", value, 1, INT32, 1, communicator), value[0]) == (0, 7)
    assert call("Bcast", value, 1, INT32, 1, communicator) == REMOTE_ERROR
    last_error = CDLL("libnccl.so.2").ncclGetLastError
    last_error.restype = c_char_p
    assert re.search(ENDED, last_error(communicator).decode())


@on_simulator(
    "1x16GiB",
    nccl_seconds=1,
    says=(
        "rank 0.*transfer.* 4 bytes.*rank 1.* 1 s.*GPUMEMTRACE_SIM_NCCL_SECONDS",
        "rank 0.*all-gather.* 4 bytes.*rank 1.*broadcast.* 8 bytes",
        "rank.*communicator",
    ),
)
def test_a_rank_that_is_silent_or_makes_another_call_is_named():
    first, second = communicators(2)
    assert call("Recv", ints(0), 1, INT32, 1, first) == REMOTE_ERROR
    assert call("Bcast", ints(0, 0), 2, INT32, 1, second) == 0
    assert call("AllGather", ints(0), ints(0, 0), 1, INT32, first) == REMOTE_ERROR
    assert call("Send", ints(0), 1, INT32, 2, first) == INVALID_ARGUMENT
