"""The jobs of test_no_weights.py. Each leaves what it returns in result.json."""

import functools
import gc
import json
import os
import resource
import sys
from pathlib import Path

import torch

MIB = 2**20
# Its matrices are large enough to be hollow, and its norms are not.
SMALL = {"vocab_size": 1024, "hidden_size": 512, "intermediate_size": 1024, "num_hidden_layers": 2}


def resident_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def device_bytes(load):
    """What a model holds on the GPUs, and the most that loading it took."""
    gc.collect()
    torch.cuda.empty_cache()
    devices = range(torch.cuda.device_count())
    for device in devices:
        torch.zeros(1, device=device)
        torch.cuda.reset_peak_memory_stats(device)
    before = [torch.cuda.memory_allocated(device) for device in devices]
    model = load()
    assert model is not None
    kinds = torch.cuda.memory_allocated, torch.cuda.max_memory_allocated
    return [[kind(device) - before[device] for device in devices] for kind in kinds]


def save_models():
    """Real checkpoints, as the libraries write them."""
    import diffusers
    import peft
    import transformers

    llama = transformers.LlamaForCausalLM(transformers.LlamaConfig(**SMALL, tie_word_embeddings=True))
    llama.bfloat16().save_pretrained("real/llama", max_shard_size="4MB")
    experts = transformers.MixtralConfig(**SMALL, num_local_experts=4)
    transformers.MixtralForCausalLM(experts).bfloat16().save_pretrained("real/experts")
    for name, options in quantizations().items():
        quantized = transformers.AutoModelForCausalLM.from_pretrained(
            "real/llama", quantization_config=transformers.BitsAndBytesConfig(**options), device_map={"": 0}
        )
        quantized.save_pretrained(f"real/{name}")
    peft.get_peft_model(llama, peft.LoraConfig(r=256, target_modules=["q_proj"])).save_pretrained(
        "real/adapter"
    )
    unet = diffusers.UNet2DModel(
        block_out_channels=[128],
        down_block_types=["DownBlock2D"],
        up_block_types=["UpBlock2D"],
        sample_size=8,
    )
    diffusers.DDPMPipeline(unet, diffusers.DDPMScheduler()).save_pretrained("real/pipeline", variant="fp16")


def quantizations():
    return {
        "4bit": {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4", "bnb_4bit_use_double_quant": True},
        "8bit": {"load_in_8bit": True},
    }


def load_models(owner):
    import diffusers
    import peft
    import transformers

    def model(name, **options):
        return transformers.AutoModelForCausalLM.from_pretrained(f"{owner}/{name}", **options)

    def quantized(name):
        options = transformers.BitsAndBytesConfig(**quantizations()[name])
        return model("llama", quantization_config=options, device_map={"": 0})

    def offloaded():
        places = {"model.embed_tokens": 0, "lm_head": 0, "model.norm": 0, "model.rotary_emb": 0}
        llama = model("llama", device_map={**places, "model.layers.0": "cpu", "model.layers.1": "disk"})
        with torch.no_grad():
            llama(torch.ones(1, 8, dtype=torch.int64, device=0))
        return llama

    pipeline, half = f"{owner}/pipeline", {"variant": "fp16", "dtype": torch.float16}
    loads = {
        "plain": lambda: model("llama").cuda(),
        "converted": lambda: model("llama", dtype=torch.float32).cuda(),
        "balanced": lambda: model("llama", device_map="balanced"),
        "offloaded": offloaded,
        "experts": lambda: model("experts", device_map={"": 0}),
        "to 4 bits": lambda: quantized("4bit"),
        "to 8 bits": lambda: quantized("8bit"),
        "of 4 bits": lambda: model("4bit", device_map={"": 0}),
        "of 8 bits": lambda: model("8bit", device_map={"": 0}),
        "adapter": lambda: peft.PeftModel.from_pretrained(model("llama").cuda(), f"{owner}/adapter"),
        "unet": lambda: diffusers.UNet2DModel.from_pretrained(
            pipeline, subfolder="unet", device_map=0, **half
        ),
        "pipeline": lambda: diffusers.DiffusionPipeline.from_pretrained(pipeline, **half).to("cuda"),
    }
    # cuBLAS and bitsandbytes keep a little from their first use.
    offloaded()
    quantized("4bit")
    gc.collect()
    gc.freeze()
    return {name: device_bytes(load) for name, load in loads.items()}


def save_and_load():
    save_models()
    return load_models("real")


def load_from_everywhere():
    return {owner: load_models(owner) for owner in ("real", "configs", "pointers", "hub")}


def own_checkpoint():
    import transformers

    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**SMALL))
    model.model.norm.weight.data.fill_(3)
    model.save_pretrained("saved")
    loaded, report = transformers.LlamaForCausalLM.from_pretrained("saved", output_loading_info=True)
    torch.save(model.state_dict(), "saved.pt")
    model.model.norm.weight.data.fill_(4)
    model.load_state_dict(torch.load("saved.pt"))
    norms = [each.model.norm.weight.unique().tolist() for each in (loaded, model)]
    return {"norms": norms, "missing": list(report["missing_keys"])}


def large_model():
    """More than any machine has: Linux would refuse to allocate it, or to fork with it."""
    before = resident_bytes()
    # The smaller comes first, so that a fault does not use up the machine's memory.
    for side in 2**13, 2**19:
        layer = torch.nn.Linear(side, side, bias=False)
        torch.nn.init.trunc_normal_(layer.weight)
        layer.bfloat16()
        assert resident_bytes() - before < 100 * MIB
    batches = list(torch.utils.data.DataLoader([1, 2], num_workers=1))
    return {"pid": os.getpid(), "batches": len(batches)}


def offloaded_optimizers():
    from deepspeed.ops.adam import DeepSpeedCPUAdam

    def step(count, optimizer_of):
        parameter = torch.nn.Parameter(torch.empty(count, device="cuda").cpu().pin_memory())
        parameter.grad = torch.zeros(count).pin_memory()
        parameter.grad.copy_(torch.empty(count, dtype=torch.bfloat16, device="cuda"))
        torch.nn.utils.clip_grad_norm_([parameter], 1.0)
        optimizer = optimizer_of([parameter])
        optimizer.step()
        return optimizer.state[parameter]["exp_avg_sq"].nbytes

    kinds = [DeepSpeedCPUAdam, torch.optim.AdamW, functools.partial(torch.optim.AdamW, fused=True)]
    for kind in kinds:
        step(MIB, kind)
    before = resident_bytes()
    return {"states": [step(64 * MIB, kind) for kind in kinds], "resident": resident_bytes() - before}


def data_on_the_host():
    """The sums of tensors that are large, but are not weights."""
    import numpy

    count = 2**20
    data = torch.arange(count, dtype=torch.float64) % 7
    array = numpy.full(count, 2.0)
    holder = torch.nn.Module()
    holder.shared, holder.array = torch.nn.Parameter(data), torch.nn.Parameter(torch.from_numpy(array))
    from_device = torch.empty(count, dtype=torch.float64, device="cuda")
    reused = from_device.cpu()
    reused.copy_(data)
    beside = torch.ones(2, count, dtype=torch.float64)
    beside[0] = from_device
    shared = torch.ones(count).share_memory_().zero_()
    strided = torch.ones(count, 2)
    strided[:, 0].zero_()
    tensors = {
        "data": data * 2,
        "array": torch.from_numpy(array),
        "pinned": data.pin_memory(),
        "reused": reused * 2,
        "beside": beside[1] * 2,
        "zeros": torch.zeros(count) + 1,
        "shared": shared,
        "strided": strided,
        "part": torch.ones(count)[5:-5].zero_()._base,
        "finite": torch.isfinite(torch.nn.Linear(1024, 1024).weight),
    }
    sums = {name: tensor.sum().item() for name, tensor in tensors.items()}
    # A plain number is not a tensor: it changes no type, and is not rounded to the tensor's.
    numbers = [str((torch.tensor(1.0) * 0.5).dtype), (torch.tensor([2.0**-20]).half() * 2.0**20).item()]
    return {"sums": sums, "numbers": numbers}


if __name__ == "__main__":
    Path("result.json").write_text(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
