"""The one table of the functions whose calls are phases.

A row is a qualified name, a category and a role:

loop       holds many iterations, and other phases too
iteration  is one iteration of such a loop
operation  is one whole: what recurs inside it is no iteration, and no phase inside it counts as the cause
batch      fetches the data of an iteration
gather     brings in the whole of sharded parameters
call       is counted, and changes nothing else
capture-begin, capture-end   bound the capture of a CUDA graph
model, step                  a module's call and an optimizer's step; see watching.py

Of a generator or a context manager, only the call that makes it is seen.
"""

from __future__ import annotations

LIGHTNING = {
    "trainer.trainer": [
        ("Trainer.fit", "train", "loop"),
        ("Trainer.validate", "eval", "loop"),
        ("Trainer.test", "eval", "loop"),
        ("Trainer.predict", "eval", "loop"),
        ("Trainer._run_sanity_check", "eval", "loop"),
        ("Trainer.save_checkpoint", "checkpoint", "operation"),
    ],
    "loops.fit_loop": [("_FitLoop.advance", "train", "loop")],
    "loops.training_epoch_loop": [("_TrainingEpochLoop.advance", "train", "iteration")],
    "loops.evaluation_loop": [
        ("_EvaluationLoop.run", "eval", "loop"),
        ("_EvaluationLoop._evaluation_step", "eval", "iteration"),
    ],
    "loops.prediction_loop": [("_PredictionLoop._predict_step", "eval", "iteration")],
}
FABRIC = [
    ("Fabric.setup", "prepare", "operation"),
    ("Fabric.backward", "train", "call"),
    ("Fabric.save", "checkpoint", "operation"),
    ("Fabric.load", "load", "operation"),
]

# By the module that defines them.
ENTRY_POINTS: dict[str, list[tuple[str, str, str]]] = {
    "torch.nn.modules.module": [
        ("Module.__call__", "other", "model"),
        ("Module.train", "other", "call"),
        ("Module.eval", "other", "call"),
        ("Module.to", "load", "operation"),
        ("Module.cuda", "load", "operation"),
        ("Module._apply", "load", "operation"),
        ("Module.load_state_dict", "load", "operation"),
        ("Module.state_dict", "checkpoint", "operation"),
    ],
    "torch.serialization": [("save", "checkpoint", "operation"), ("load", "load", "operation")],
    "torch.optim.optimizer": [
        ("Optimizer.state_dict", "checkpoint", "operation"),
        ("Optimizer.load_state_dict", "load", "operation"),
    ],
    # Tensor.backward calls the first, and a row of its own would show every pass twice.
    "torch.autograd": [("backward", "train", "call"), ("grad", "train", "call")],
    "torch.utils.data.dataloader": [
        ("DataLoader.__iter__", "other", "call"),
        ("_BaseDataLoaderIter.__next__", "other", "batch"),
    ],
    "torch.cuda.graphs": [
        ("CUDAGraph.capture_begin", "other", "capture-begin"),
        ("CUDAGraph.capture_end", "other", "capture-end"),
    ],
    "torch.nn.parallel.distributed": [("DistributedDataParallel.__init__", "prepare", "operation")],
    "torch.distributed.fsdp.fully_sharded_data_parallel": [
        ("FullyShardedDataParallel.__init__", "prepare", "operation"),
        ("FullyShardedDataParallel.forward", "other", "call"),
        ("FullyShardedDataParallel.summon_full_params", "other", "call"),
    ],
    "torch.distributed.fsdp._runtime_utils": [("_unshard", "other", "call"), ("_reshard", "other", "call")],
    "torch.distributed.fsdp._flat_param": [("FlatParamHandle.unshard", "other", "gather")],
    "torch.distributed.fsdp._fully_shard._fully_shard": [("fully_shard", "prepare", "operation")],
    "torch.distributed.fsdp._fully_shard._fsdp_param_group": [
        ("FSDPParamGroup.unshard", "other", "gather"),
        ("FSDPParamGroup.wait_for_unshard", "other", "gather"),
        ("FSDPParamGroup.reshard", "other", "call"),
    ],
    "torch.distributed.checkpoint.state_dict_saver": [("save", "checkpoint", "operation")],
    "torch.distributed.checkpoint.state_dict_loader": [("load", "load", "operation")],
    "safetensors.torch": [("save_file", "checkpoint", "operation"), ("load_file", "load", "operation")],
    "accelerate.accelerator": [
        ("Accelerator.prepare", "prepare", "operation"),
        ("Accelerator.backward", "train", "call"),
        ("Accelerator.save_state", "checkpoint", "operation"),
        ("Accelerator.save_model", "checkpoint", "operation"),
        ("Accelerator.load_state", "load", "operation"),
        ("Accelerator.gather_for_metrics", "eval", "call"),
        ("Accelerator.free_memory", "other", "call"),
    ],
    "accelerate.optimizer": [("AcceleratedOptimizer.step", "train", "call")],
    "accelerate.data_loader": [
        ("DataLoaderShard.__iter__", "other", "call"),
        ("DataLoaderDispatcher.__iter__", "other", "call"),
    ],
    "accelerate.big_modeling": [
        ("dispatch_model", "load", "operation"),
        ("load_checkpoint_and_dispatch", "load", "operation"),
    ],
    "transformers.modeling_utils": [
        ("PreTrainedModel.from_pretrained", "load", "operation"),
        # It initialises weights under no_grad, which would pass for an evaluation.
        ("PreTrainedModel.post_init", "load", "operation"),
        ("PreTrainedModel.save_pretrained", "checkpoint", "operation"),
    ],
    "transformers.generation.utils": [("GenerationMixin.generate", "generate", "operation")],
    "transformers.trainer": [
        ("Trainer.train", "train", "loop"),
        ("Trainer.training_step", "train", "iteration"),
        ("Trainer.evaluate", "eval", "loop"),
        ("Trainer.predict", "eval", "loop"),
        ("Trainer.evaluation_loop", "eval", "loop"),
        ("Trainer.prediction_step", "eval", "iteration"),
        ("Trainer.save_model", "checkpoint", "operation"),
        ("Trainer._save_checkpoint", "checkpoint", "operation"),
        ("Trainer._load_from_checkpoint", "load", "operation"),
        ("Trainer._load_best_model", "load", "operation"),
    ],
    "peft.mapping_func": [("get_peft_model", "prepare", "operation")],
    "peft.peft_model": [
        ("PeftModel.from_pretrained", "load", "operation"),
        ("PeftModel.load_adapter", "load", "operation"),
        ("PeftModel.save_pretrained", "checkpoint", "operation"),
    ],
    "peft.tuners.tuners_utils": [("BaseTuner.merge_and_unload", "prepare", "operation")],
    "peft.utils.other": [("prepare_model_for_kbit_training", "prepare", "operation")],
    **{
        f"{package}.{name}": rows
        for name, rows in LIGHTNING.items()
        for package in ("lightning.pytorch", "pytorch_lightning")
    },
    "lightning.fabric.fabric": FABRIC,
    "lightning_fabric.fabric": FABRIC,
    "deepspeed": [("initialize", "prepare", "operation"), ("init_inference", "prepare", "operation")],
    "deepspeed.runtime.engine": [
        ("DeepSpeedEngine.forward", "other", "call"),
        ("DeepSpeedEngine.backward", "train", "call"),
        ("DeepSpeedEngine.step", "train", "call"),
        ("DeepSpeedEngine._take_model_step", "train", "step"),
        ("DeepSpeedEngine.save_checkpoint", "checkpoint", "operation"),
        ("DeepSpeedEngine.load_checkpoint", "load", "operation"),
    ],
    "deepspeed.runtime.zero.partitioned_param_coordinator": [
        ("PartitionedParameterCoordinator.fetch_sub_module", "other", "gather")
    ],
    "deepspeed.runtime.pipe.engine": [
        ("PipelineEngine.train_batch", "train", "iteration"),
        ("PipelineEngine.eval_batch", "eval", "iteration"),
    ],
}
