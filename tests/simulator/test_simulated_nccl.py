"""What simulated ranks know of each other."""

from ctypes import CDLL, Structure, byref, c_char, c_int, c_size_t, c_void_p
from multiprocessing.pool import ThreadPool

from on_simulator import on_simulator

INT32, NO_COLOR, EITHER_WAY = 2, -1, 4


class UniqueId(Structure):
    _fields_ = [("bytes", c_char * 128)]


def communicators(nccl, size):
    unique, made = UniqueId(), [c_void_p() for _ in range(size)]
    assert nccl.ncclGetUniqueId(byref(unique)) == 0
    for rank, communicator in enumerate(made):
        assert nccl.ncclCommInitRank(byref(communicator), size, unique, rank) == 0
    return made


@on_simulator("1x16GiB")
def test_a_split_gives_each_rank_its_groups_size_and_its_place():
    nccl = CDLL("libnccl.so.2")

    def split(parent, color, key):
        child = c_void_p()
        assert nccl.ncclCommSplit(parent, color, key, byref(child), None) == 0
        return child

    def place(communicator):
        size, rank = c_int(), c_int()
        assert nccl.ncclCommCount(communicator, byref(size)) == 0
        assert nccl.ncclCommUserRank(communicator, byref(rank)) == 0
        return rank.value, size.value

    def split_all(parents, colors, keys):
        with ThreadPool(len(parents)) as ranks:
            children = ranks.starmap(split, zip(parents, colors, keys), chunksize=1)
        return children, [place(child) if child else None for child in children]

    world = communicators(nccl, 4)
    halves, places = split_all(world, [0, 1, 0, 1], [0, 0, 0, 0])
    assert places == [(0, 2), (0, 2), (1, 2), (1, 2)]
    assert split_all(world, [7, 7, NO_COLOR, 7], [30, 20, 0, 10])[1] == [(2, 3), (1, 3), None, (0, 3)]
    assert split_all(halves, [0, 0, 0, 1], [1, 0, 0, 0])[1] == [(1, 2), (0, 1), (0, 2), (0, 1)]


@on_simulator("1x16GiB")
def test_a_broadcast_from_each_rank_gathers_this_ranks_data():
    nccl, runtime = CDLL("libnccl.so.2"), CDLL("libcudart.so.13")
    communicator, slots, values = communicators(nccl, 3)[1], c_void_p(), (c_int * 3)(-1, 5, -1)
    assert runtime.cudaMalloc(byref(slots), c_size_t(12)) == 0
    assert runtime.cudaMemcpy(slots, values, c_size_t(12), EITHER_WAY) == 0

    def broadcast_from_each():
        for root in range(3):
            slot = c_void_p(slots.value + 4 * root)
            assert nccl.ncclBroadcast(slot, slot, c_size_t(1), INT32, root, communicator, None) == 0

    def held():
        assert runtime.cudaMemcpy(values, slots, c_size_t(12), EITHER_WAY) == 0
        return list(values)

    broadcast_from_each()
    assert held() == [-1, 5, -1]
    assert nccl.ncclGroupStart() == 0
    broadcast_from_each()
    assert nccl.ncclGroupEnd() == 0
    assert held() == [5, 5, 5]
