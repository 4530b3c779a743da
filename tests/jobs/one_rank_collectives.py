"""Checks what rank 37 of 512 receives when it is played alone."""

import os

import pytest
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh

assert [os.environ[name] for name in ("LOCAL_RANK", "GROUP_RANK", "LOCAL_WORLD_SIZE")] == ["5", "4", "8"]
assert torch.cuda.device_count() == 8
torch.cuda.set_device(5)
dist.init_process_group("cpu:gloo,cuda:nccl", device_id=torch.device("cuda", 5))
row = init_device_mesh("cuda", (128, 4)).get_group(1)
assert dist.get_process_group_ranks(row) == [36, 37, 38, 39]
gloo = dist.new_group([36, 37, 38, 39], backend="gloo")
dist.monitored_barrier(gloo)

for group, device in (row, "cuda"), (row, "cpu"), (gloo, "cuda"):

    def tensor(*values, device=device):
        return torch.tensor(values).to(device)

    for operation, result in {"SUM": [8, 12], "PRODUCT": [16, 81], "MAX": [2, 3]}.items():
        dist.all_reduce(own := tensor(2, 3), getattr(dist.ReduceOp, operation), group)
        assert own.tolist() == result, (device, operation, own.tolist())
    dist.all_gather_into_tensor(output := tensor(0, 0, 0, 0), tensor(7), group)
    assert output.tolist() == [7, 7, 7, 7]
    dist.all_gather(outputs := [tensor(0) for _ in range(4)], tensor(5), group)
    assert [one.tolist() for one in outputs] == [[5]] * 4
    dist.gather(tensor(6), outputs := [tensor(0) for _ in range(4)], 37, group)
    assert [one.tolist() for one in outputs] == [[6]] * 4
    dist.reduce_scatter_tensor(output := tensor(0), tensor(1, 2, 3, 4), group=group)
    assert output.tolist() == [8]
    dist.all_to_all_single(output := tensor(0, 0, 0, 0), tensor(1, 2, 3, 4, 5), [1] * 4, [2, 1, 1, 1], group)
    assert output.tolist() == [3, 3, 3, 3]
    dist.broadcast(own := tensor(9), 36, group)
    assert own.tolist() == [9]
    dist.barrier(group)

dist.all_reduce(everyone := torch.tensor([1.5], dtype=torch.bfloat16).cuda())
assert everyone.item() == 768
dist.all_gather_object(objects := [None] * 512, {"text": "x" * 20000})
assert objects == [{"text": "x" * 20000}] * 512
dist.broadcast_object_list(objects := ["own", None], src=0)
assert objects == ["own", None]

with pytest.raises(RuntimeError, match="rank 37 of 512.*whole numbers"):
    dist.recv(tensor(0, 0), 36)
ring = [dist.P2POp(dist.irecv, shape := tensor(0, 0), 36), dist.P2POp(dist.isend, tensor(4, 8), 38)]
dist.batch_isend_irecv(ring)
assert shape.tolist() == [4, 8]
with pytest.raises(RuntimeError, match="rank 37.*an object"):
    dist.recv_object_list([None], 36)
with pytest.raises(RuntimeError, match="rank 37.*'port'"):
    dist.TCPStore("127.0.0.1", 0, 512).get("port")
dist.destroy_process_group()
