"""Has torchrun, Accelerate, DeepSpeed and torch.multiprocessing start only the one rank, on this host."""

from __future__ import annotations

import functools
import os
import signal
import subprocess
import sys
from typing import Any, Callable

from .place import RANK, WORLD_SIZE, CannotPlay, say

MOST_DEVICES = 16


def take_place(per_host: int, least_hosts: int = 1, most_hosts: int = 1) -> int:
    """Sets the variables for hosts as the launcher has them, and returns the local rank.

    A command for one host is taken to run on as many as the GPUs fill.
    """
    hosts, rest = divmod(WORLD_SIZE, max(per_host, 1))
    if (
        rest
        or not 0 < per_host <= MOST_DEVICES
        or (most_hosts > 1 and not least_hosts <= hosts <= most_hosts)
    ):
        asked = f"{most_hosts} hosts" if most_hosts > 1 else "each host"
        reason = f"the command starts {per_host} ranks on {asked}, and {WORLD_SIZE} GPUs are simulated"
        if per_host > MOST_DEVICES:
            reason = (
                f"the command starts {per_host} ranks on a host, and a host has at most {MOST_DEVICES} GPUs"
            )
        sys.exit(str(CannotPlay(reason)))
    if hosts > most_hosts:
        say(f"the command starts {per_host} ranks, so it is taken to run on each of {hosts} hosts")
    host, local_rank = divmod(RANK, per_host)
    numbers = {
        "RANK ROLE_RANK": RANK,
        "WORLD_SIZE ROLE_WORLD_SIZE": WORLD_SIZE,
        "LOCAL_RANK": local_rank,
        "LOCAL_WORLD_SIZE LOCAL_SIZE GPUMEMTRACE_SIM_DEVICES": per_host,
        "GROUP_RANK CROSS_RANK": host,
        "GROUP_WORLD_SIZE CROSS_SIZE": hosts,
    }
    os.environ.update({name: str(number) for names, number in numbers.items() for name in names.split()})
    return local_rank


def run(command: list[str]) -> None:
    """Passes on a request to stop, and exits as the command did if it failed."""
    with subprocess.Popen(command) as rank:
        # The keyboard's signal reaches the rank by itself.
        before = (
            signal.signal(signal.SIGTERM, lambda *_: rank.terminate()),
            signal.signal(signal.SIGINT, lambda *_: None),
        )
        status = rank.wait()
        signal.signal(signal.SIGTERM, before[0])
        signal.signal(signal.SIGINT, before[1])
    if status:
        sys.exit(status if status > 0 else 128 - status)


def change_torchrun(module: Any) -> None:
    def launch_agent(config: Any, entrypoint: Any, args: list[Any], *_: Any, **__: Any) -> dict[int, Any]:
        local_rank = take_place(config.nproc_per_node, config.min_nodes, config.max_nodes)
        if callable(entrypoint):
            return {RANK: entrypoint(*args)}
        run([entrypoint, *(str(word).replace("${local_rank}", str(local_rank)) for word in args)])
        return {RANK: None}

    module.launch_agent = launch_agent


def change_deepspeed(runner: Any) -> None:
    def main(words: list[str] | None = None) -> None:
        args = runner.parse_args(words)
        pool = runner.fetch_hostfile(args.hostfile) or {"localhost": int(os.environ["LOCAL_WORLD_SIZE"])}
        hosts = list(runner.parse_inclusion_exclusion(pool, args.include, args.exclude).values())
        count = args.num_nodes if args.num_nodes > 0 else len(hosts)
        local_rank = take_place(args.num_gpus if args.num_gpus > 0 else len(hosts[0]), count, count)
        python = [] if args.no_python else [sys.executable, "-u", *["-m"] * args.module]
        place = [] if args.no_local_rank else [f"--local_rank={local_rank}"]
        run([*python, args.user_script, *place, *args.user_args])

    runner.main = main


def change_accelerate(module: Any) -> None:
    prepare = module.prepare_deepspeed_cmd_env

    @functools.wraps(prepare)
    def through_torchrun(args: Any) -> Any:
        """Its other ways leave the environment in a file of the user's, for other hosts to read."""
        args.deepspeed_multinode_launcher = "standard"
        return prepare(args)

    module.prepare_deepspeed_cmd_env = through_torchrun
    module.is_port_in_use = lambda *_: False


def call_as(index: int, function: Callable[..., Any], _: int, *args: Any) -> Any:
    return function(index, *args)


def change_spawn(module: Any) -> None:
    start = module.start_processes

    @functools.wraps(start)
    def start_processes(fn: Any, args: Any = (), nprocs: int = 1, *rest: Any, **options: Any) -> Any:
        """Any other number of processes is not the ranks."""
        index = {WORLD_SIZE: RANK, int(os.environ["LOCAL_WORLD_SIZE"]): int(os.environ["LOCAL_RANK"])}.get(
            nprocs
        )
        if index is None or sys.modules["torch.distributed"].is_initialized():
            return start(fn, args, nprocs, *rest, **options)
        return start(functools.partial(call_as, index, fn), args, 1, *rest, **options)

    module.start_processes = start_processes


CHANGES = {
    "torch.distributed.launcher.api": change_torchrun,
    "deepspeed.launcher.runner": change_deepspeed,
    "accelerate.utils.launch": change_accelerate,
    "torch.multiprocessing.spawn": change_spawn,
}
