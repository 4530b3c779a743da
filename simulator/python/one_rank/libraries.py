"""Libraries' steps in which a rank needs the others' word, and holds nothing like it itself."""

from __future__ import annotations

import functools
from typing import Any

from .place import RANK


def agree_with_rank_0(module: Any) -> None:
    """ZeRO 3 compares each rank's order of modules with rank 0's."""
    module.get_lst_from_rank0 = list
    module.assert_lst_len_same_as_other_ranks = lambda _: None


def plan_checkpoints_alone(module: Any) -> None:
    """torch.distributed.checkpoint has a coordinator tell every rank what to write and read."""
    initialize = module._DistWrapper.__init__

    @functools.wraps(initialize)
    def alone(self: Any, group: Any, use_dist: bool, coordinator_rank: int) -> None:
        initialize(self, group, False, 0)

    module._DistWrapper.__init__ = alone


def accept_one_shard(module: Any) -> None:
    """The plan does not cover its tensors. An empty one gets whatever this release calls success."""
    validate = module._validate_global_plan
    module._validate_global_plan = lambda *_: validate([], module.Metadata({}))


def know_all_optimizer_keys(module: Any) -> None:
    """To save its optimizer, FSDP asks the other ranks which parameters have state. All that train do."""
    find_keys = module._map_param_key_to_optim_keys

    def all_keys(
        saved: Any, group: Any, parameters: Any, names: Any, infos: Any, merge_keys: bool = False
    ) -> Any:
        trained = {key for key, parameter in parameters.items() if parameter.requires_grad}
        keys, local = find_keys(
            {"state": trained | set(saved["state"])}, group, parameters, names, infos, True
        )
        local = {key: index for key, index in local.items() if index in saved["state"]}
        return keys if merge_keys else list(local), local

    module._map_param_key_to_optim_keys = all_keys


def expect_own_state(module: Any) -> None:
    """With `broadcast_from_rank0`, rank 0 first lists the tensors that it will send. They are this rank's."""

    def receive(
        _: Any, local: Any, device: Any, pg: Any = None, strict: bool = False, cpu_offload: bool = False
    ) -> None:
        for key, value in list(local.items()):
            if module.torch.is_tensor(value) and value.dim() > 0:
                module._broadcast_tensors(
                    {key: module._TensorInfo(value.size(), value.dtype)}, local, [key], device, pg
                )
                if cpu_offload:
                    local[key] = local[key].cpu()

    if RANK != 0:
        module._broadcast_state_dict = receive


CHANGES = {
    "torch.distributed.fsdp._optim_utils": know_all_optimizer_keys,
    "torch.distributed._state_dict_utils": expect_own_state,
    "deepspeed.runtime.zero.utils": agree_with_rank_0,
    "torch.distributed.checkpoint.utils": plan_checkpoints_alone,
    "torch.distributed.checkpoint.default_planner": accept_one_shard,
}
