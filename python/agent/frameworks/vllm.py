"""All that the agent knows of vLLM: its phases, and where it keeps its settings and its own measurements.

A version that lacks a function or an attribute only goes without that phase or fact.
"""

from __future__ import annotations

import sys
import weakref
from typing import TYPE_CHECKING, Any, Callable

from .. import native
from ..calls import GIVES_RESULT, find, watch
from ..reports import add_lasting_fact

if TYPE_CHECKING:
    from ..names import FactName

WORKER, ENGINE = "vllm.v1.worker.gpu_worker", "vllm.v1.engine.core"
PLANNER = "vllm.v1.core.kv_cache_planning"
# The second is that of older versions.
RUNNERS = "vllm.v1.worker.gpu.model_runner", "vllm.v1.worker.gpu_model_runner"
MODULES = {WORKER, ENGINE, PLANNER, *RUNNERS}

# The worker's methods, with a name, a category and a role as in entry_points.py.
# analyzer/model/vllm.cpp knows the phases by these names.
PHASES = {
    "init_device": ("vLLM set-up", "prepare", "operation"),
    "load_model": ("vLLM loading", "load", "operation"),
    "determine_available_memory": ("vLLM profiling", "generate", "operation"),
    "initialize_from_config": ("vLLM KV cache allocation", "prepare", "operation"),
    "extend_kv_cache": ("vLLM KV cache allocation", "prepare", "operation"),
    "compile_or_warm_up_model": ("vLLM warm-up", "generate", "loop"),
    "sleep": ("vLLM sleep", "prepare", "operation"),
    "wake_up": ("vLLM wake-up", "prepare", "operation"),
}
CAPTURE = "vLLM graph capture", "generate", "operation"
SERVING = "vLLM serving", "generate", "iteration"

# Each fact's path from the configuration, which the engine and its workers all have.
SETTINGS: dict[FactName, str] = {
    "vllm_instance": "instance_id",
    "vllm_replica": "parallel_config.data_parallel_index",
    "vllm_tensor_parallel_size": "parallel_config.tensor_parallel_size",
    "vllm_pipeline_parallel_size": "parallel_config.pipeline_parallel_size",
    "vllm_max_model_len": "model_config.max_model_len",
    "vllm_max_num_batched_tokens": "scheduler_config.max_num_batched_tokens",
    "vllm_max_num_seqs": "scheduler_config.max_num_seqs",
    "vllm_enforce_eager": "model_config.enforce_eager",
    "vllm_quantization": "model_config.quantization",
    "vllm_layers": "model_config.hf_text_config.num_hidden_layers",
    "vllm_attention_heads": "model_config.hf_text_config.num_attention_heads",
    "vllm_kv_heads": "model_config.hf_text_config.num_key_value_heads",
    "vllm_kv_lora_rank": "model_config.hf_text_config.kv_lora_rank",
    "vllm_kv_cache_dtype": "cache_config.cache_dtype",
    "vllm_kv_cache_memory_bytes": "cache_config.kv_cache_memory_bytes",
    "vllm_num_gpu_blocks_override": "cache_config.num_gpu_blocks_override",
    "vllm_extensible": "cache_config.enable_extensible_kv_cache",
    "vllm_blocks": "cache_config.num_gpu_blocks",
    "vllm_block_size": "cache_config.block_size",
    "vllm_kv_cache_tokens": "cache_config.kv_cache_size_tokens",
}
# And from the worker.
MEASUREMENTS: dict[FactName, str] = {
    "vllm_total_bytes": "init_snapshot.total_memory",
    "vllm_free_bytes": "init_snapshot.free_memory",
    "vllm_budget_bytes": "requested_memory",
    "vllm_weight_bytes": "model_runner.model_memory_usage",
    "vllm_profiled_bytes": "peak_activation_memory",
    "vllm_graph_estimate_bytes": "cudagraph_memory_estimate",
    "vllm_warm_up_bytes": "model_runner.extensible_kv_cache.reserved_headroom_bytes",
    "vllm_warm_up_reserved_bytes": "model_runner.extensible_kv_cache.torch_reserve_growth_bytes",
    "vllm_consumed_bytes": "total_consumed",
    "vllm_committed_blocks": "model_runner.extensible_kv_cache.num_committed_blocks",
    "vllm_block_bytes": "model_runner.extensible_kv_cache.bytes_per_block",
}
# These start afresh with each worker.
PROGRESS: tuple[FactName, ...] = "vllm_ready", "vllm_warm", "vllm_stopped", "vllm_graph_bytes"

_worker: Callable[[], object] = type(None)  # a weak reference, once there is one


def report_fact(name: FactName, value: object) -> None:
    if type(value) is float or type(value) is bool:
        value = int(value)
    add_lasting_fact(name, value if type(value) is int or type(value) is str else "")


def tell_all(owner: object, paths: dict[FactName, str]) -> None:
    for name, path in paths.items():
        report_fact(name, find(owner, path))


def report_worker() -> None:
    worker = _worker()
    if worker is None:
        return
    tell_all(find(worker, "vllm_config"), SETTINGS)
    tell_all(worker, MEASUREMENTS)
    # Each layer's attention enters its name here as it is built.
    names: Any = find(worker, "vllm_config.compilation_config.static_forward_context")
    steps = [name.split(".") for name in names if type(name) is str] if type(names) is dict else []
    report_fact("vllm_layers_built", len({next(filter(str.isdigit, name), "") for name in steps}))


def kv_cache() -> list[object]:
    tensors = find(_worker(), "model_runner.kv_caches")
    return list(tensors) if type(tensors) is list else []


def register_worker(worker: object = None, /, *_: object, **__: object) -> bool:
    global _worker
    if worker is not None and worker is not _worker():
        _worker = weakref.ref(worker)
        for name in PROGRESS:
            report_fact(name, None)
    return True


def before_claim(*_: object, **__: object) -> bool:
    """vLLM raises an error of its own if less is free than it was told to take. The fact then stays."""
    report_worker()
    report_fact("vllm_claiming", True)
    return True


class Check:
    """Likewise if one request's keys and values exceed what the workers offer."""

    def __init__(self) -> None:
        self.awaits_need = False

    def before(self, *args: Any, **_: object) -> bool:
        if len(args) < 4:
            return False
        offers = [offer for offer in (args[3] if type(args[3]) is list else args[3:4]) if type(offer) is int]
        tell_all(args[1], SETTINGS)
        report_fact("vllm_offered_bytes", max(0, min(offers)) if offers else None)
        report_fact("vllm_request_bytes", None)
        report_fact("vllm_longest", None)
        self.awaits_need = True
        # Beside several workers, this process uses no GPU.
        native.start_recording()
        return True

    def note_need(self, size: object) -> None:
        """Later calls are for other lengths."""
        if self.awaits_need:
            report_fact("vllm_request_bytes", size)
        self.awaits_need = False

    def after(self, *_: object, **__: object) -> None:
        self.awaits_need = False
        report_fact("vllm_offered_bytes", None)


def after_start(engine: object = None, /, *_: object, **__: object) -> None:
    tell_all(find(engine, "vllm_config"), SETTINGS)
    report_fact("vllm_ready", True)
    native.commit_now()


def before_stop(*_: object, **__: object) -> None:
    """Its parent kills a process that takes more than a few seconds to end."""
    if sys.exc_info()[0] in (None, SystemExit):
        report_fact("vllm_stopped", True)
    native.commit_now()


def watch_worker(module: object, on_models: Callable[..., None]) -> None:
    def after_phase(worker: object = None, /, *_: object, **__: object) -> None:
        report_worker()
        on_models(find(worker, "model_runner.model"), find(worker, "model_runner.speculator.model"))

    def after_warm_up(worker: object = None, /, *_: object, **__: object) -> None:
        after_phase(worker)
        report_fact("vllm_warm", True)
        # Only now, since the warm-up calls them too.
        for name in ("execute_model", "sample_tokens"):
            watch(find(module, f"Worker.{name}"), *SERVING)

    for name, phase in PHASES.items():
        after = after_warm_up if name == "compile_or_warm_up_model" else after_phase
        watch(find(module, f"Worker.{name}"), *phase, register_worker, after)
    watch(
        find(module, "request_memory"),
        before=before_claim,
        after=lambda *_, **__: report_fact("vllm_claiming", None),
    )
    watch(find(module, "Worker.shutdown"), before=before_stop)


def watch_planner(module: object) -> None:
    check = Check()
    for name in ("_check_enough_kv_cache_memory", "_auto_fit_max_model_len"):
        watch(find(module, name), before=check.before, after=check.after)
    for name, note in {
        "_max_memory_usage_bytes_from_groups": check.note_need,
        "_estimate_max_model_len_from_groups": lambda tokens: report_fact("vllm_longest", tokens),
    }.items():
        watch(find(module, name), after=note, options=GIVES_RESULT)


def watch_module(name: str, on_models: Callable[..., None]) -> None:
    """`on_models` is called with the worker's models after each of its phases."""
    module = sys.modules.get(name)
    if name == WORKER:
        watch_worker(module, on_models)
    if name in RUNNERS:
        capture = find(module, "GPUModelRunner.capture_model")
        watch(
            capture, *CAPTURE, after=lambda size: report_fact("vllm_graph_bytes", size), options=GIVES_RESULT
        )
    if name == ENGINE:
        watch(find(module, "EngineCore._initialize_kv_caches"), after=after_start)
        watch(find(module, "EngineCore.shutdown"), before=before_stop)
    if name == PLANNER:
        watch_planner(module)
