"""All that the simulator changes in vLLM. docs/reference/vllm.md has it in words."""

from __future__ import annotations

import os
import sys
import time
from typing import Any, Callable

from .imports import after_import, wrap
from .log import log

ENDS_EARLY = bool(os.environ.get("GPUMEMTRACE_SIM_STEPS"))
CACHE_FOLDER = "simulated"
# Both must pass, since one step can take minutes to compile, and many can pass while one is under way.
STALLED_STEPS, STALLED_SECONDS = 1000, 30

Function = Callable[..., Any]


def refuse(what: str) -> None:
    log("unimplemented", what)
    raise NotImplementedError(f"gpumemtrace simulator: {what} is not implemented")


def keep_to_itself(envs: Any) -> None:
    """A made-up card is not reported, and a real run finds no kernels or plans that were tuned on one."""
    os.environ["VLLM_NO_USAGE_STATS"] = "1"
    if os.path.basename(envs.VLLM_CACHE_ROOT) != CACHE_FOLDER:
        os.environ["VLLM_CACHE_ROOT"] = os.path.join(envs.VLLM_CACHE_ROOT, CACHE_FOLDER)


def check_settings(module: Any) -> None:
    def create(usual: Function, settings: Any, *args: Any, **kwargs: Any) -> Any:
        def given(name: str) -> Any:
            return getattr(settings, name, None)

        # Each of these would wait for a process that never comes.
        if "ray" in (given("distributed_executor_backend"), given("data_parallel_backend")):
            refuse("vLLM on Ray")
        if (
            (given("nnodes") or 1) > 1
            or kwargs.get("headless")
            or given("data_parallel_rank") is not None
            or given("data_parallel_size_local") not in (None, given("data_parallel_size"))
        ):
            refuse("vLLM on several hosts")
        if (
            os.environ.get("GPUMEMTRACE_SIM_RANK")
            and given("distributed_executor_backend") != "external_launcher"
        ):
            refuse("--as-rank for vLLM's own workers")
        if os.environ.get("GPUMEMTRACE_SIM_NO_WEIGHTS"):
            log("shortcut", "no-weights")
            settings.load_format, settings.model_loader_extra_config = "dummy", {}
        return usual(settings, *args, **kwargs)

    wrap(module.EngineArgs, "create_engine_config", create)


def decide(tensor: Any, value: Any) -> None:
    """Gives a kernel's result a value, which is then not reported as a guess."""
    from .values.operators import write
    from .values.store import Certainty, values_of

    if tensor.is_cuda:
        write(tensor, value, Certainty.KNOWN)
    values = values_of(tensor)
    if values is not None:
        values.certainty = Certainty.KNOWN


def give_tokens(module: Any) -> None:
    """Triton's kernels choose the tokens and count them, and a request that gets none never ends."""

    def sample(usual: Function, runner: Any, states: Any, batch: Any, *args: Any, **kwargs: Any) -> Any:
        import torch

        from .values.guesses import FIRST_CHOICE

        output, sampled, rejected = result = usual(runner, states, batch, *args, **kwargs)
        is_due = batch.num_computed_prefill_tokens_np + batch.num_scheduled_tokens >= batch.prefill_len_np
        decide(sampled, torch.from_numpy(is_due))
        decide(rejected, 0)
        decide(output.sampled_token_ids, int(runner.vocab_size * FIRST_CHOICE))
        return result

    wrap(module.GPUModelRunner, "sample", sample)


def give_ranks(module: Any) -> None:
    """These are kernels' results too, and no size rests on them."""

    def copy(usual: Function, tensors: Any) -> Any:
        decide(tensors.logprob_token_ids, 1)
        decide(tensors.selected_token_ranks, 1)
        return usual(tensors)

    wrap(module.LogprobsTensors, "to_cpu_nonblocking", copy)


def name_runtime(module: Any) -> None:
    """vLLM takes whichever copy of CUDA's runtime it finds first, and torchvision brings a real one."""

    def load(usual: Function, library: Any, so_file: str | None = None) -> None:
        major = sys.modules["torch"].version.cuda.partition(".")[0]
        usual(library, so_file or f"libcudart.so.{major}")

    wrap(module.CudaRTLibrary, "__init__", load)


def do_without_suspending(module: Any) -> None:
    """For want of these two, vLLM would silently do without its own NCCL communicators, and their memory."""
    library = module.NCCLLibrary
    absent = "ncclCommSuspend", "ncclCommResume"
    library.exported_functions = [one for one in library.exported_functions if one.name not in absent]


def skip_cute_kernels(module: Any) -> None:
    """FlashAttention 4 is written in CuTe's DSL, whose runtime needs the real driver."""

    class Compiler:
        def __getitem__(self, options: object) -> Compiler:
            return self

        def __call__(self, *_: object, **__: object) -> Function:
            return lambda *_, **__: None

    if "vllm" in sys.modules:
        module.compile = Compiler()


def end_stalls(module: Any) -> None:
    """Another version or another sampler may get no tokens."""
    progress, steps, since = None, 0, 0.0

    def schedule(usual: Function, scheduler: Any, *args: Any, **kwargs: Any) -> Any:
        nonlocal progress, steps, since
        now = [
            (request.request_id, request.num_tokens, min(request.num_computed_tokens, request.num_tokens))
            for request in scheduler.running
        ]
        if not now or now != progress:
            progress, steps, since = now, 0, time.monotonic()
        steps += 1
        if steps > STALLED_STEPS and time.monotonic() - since > STALLED_SECONDS:
            refuse("the way in which this vLLM samples tokens")
        return usual(scheduler, *args, **kwargs)

    wrap(module.Scheduler, "schedule", schedule)


def is_server() -> bool:
    main = getattr(sys.modules["__main__"].__spec__, "name", "")
    is_cli = os.path.basename(sys.argv[0]) == "vllm" or main in ("vllm.__main__", "vllm.entrypoints.cli.main")
    return "serve" in sys.argv[1:2] if is_cli else main.startswith("vllm.") and "server" in main


def end_when_ready(module: Any) -> None:
    """No request will come. vLLM stops its own processes as the exception passes."""

    def wait(usual: Function, *args: Any, **kwargs: Any) -> None:
        usual(*args, **kwargs)
        if is_server():
            log("shortcut", "ready")
            raise SystemExit(0)

    wrap(module, "wait_for_engine_startup", wait)


def end_own_server(module: Any) -> None:
    """A script may put an engine behind a server of its own."""

    async def serve(usual: Function, server: Any) -> None:
        if "vllm.v1.engine.async_llm" not in sys.modules:
            await usual(server)
        else:
            log("shortcut", "ready")

    wrap(module.Server, "main_loop", serve)


def leave_port_free(module: Any) -> None:
    """The real server may be running."""

    def set_up(usual: Function, settings: Any, *args: Any, **kwargs: Any) -> Any:
        settings.host, settings.port, settings.uds = "127.0.0.1", 0, None
        return usual(settings, *args, **kwargs)

    wrap(module, "setup_server", set_up)


CHANGES = {
    "vllm.envs": keep_to_itself,
    "vllm.engine.arg_utils": check_settings,
    "vllm.v1.worker.gpu.model_runner": give_tokens,
    "vllm.v1.outputs": give_ranks,
    "vllm.distributed.device_communicators.cuda_wrapper": name_runtime,
    "vllm.distributed.device_communicators.pynccl_wrapper": do_without_suspending,
    "cutlass.cute": skip_cute_kernels,
    "vllm.v1.core.sched.scheduler": end_stalls,
}
if ENDS_EARLY:
    CHANGES["vllm.v1.engine.utils"] = end_when_ready
    CHANGES["vllm.entrypoints.launchers.launcher"] = leave_port_free
    CHANGES["uvicorn.server"] = end_own_server


def change(module: Any) -> None:
    try:
        CHANGES[module.__name__](module)
    except (AttributeError, KeyError) as error:
        print(
            f"gpumemtrace simulator: this version's {module.__name__} is not known: {error!r}",
            file=sys.stderr,
        )


after_import(lambda name: change if name in CHANGES else None)
