"""Takes inventories of real PyTorch objects, all in one process, and prints them by case as JSON."""

import gc
import json
import sys
import warnings
import weakref
from collections import Counter

import torch
import torch.distributed.fsdp
from inventory import take_inventory
from torch import nn

OPTIMIZERS = {
    "AdamW": {},
    "AdamW fused": {"fused": True},
    "AdamW one by one": {"foreach": False},
    "Adam amsgrad": {"amsgrad": True, "weight_decay": 0.1},
    "Adam capturable": {"capturable": True},
    "SGD": {},
    "SGD momentum": {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1},
    "RMSprop": {},
    "RMSprop centered": {"centered": True, "momentum": 0.9, "weight_decay": 0.1},
    "Adagrad": {},
    "Adadelta": {"weight_decay": 0.1},
    "Adamax": {},
    "NAdam": {"weight_decay": 0.1},
    "RAdam": {},
    "ASGD": {},
}


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(512, 256)
        self.blocks = nn.ModuleList(nn.Linear(256, 256) for _ in range(3))
        self.head = nn.Linear(256, 512, bias=False)
        self.head.weight = self.embed.weight
        self.register_buffer("mask", torch.zeros(1024, dtype=torch.bool))


def give_gradients(parameters):
    for parameter in parameters:
        if parameter.requires_grad:
            parameter.grad = torch.zeros_like(parameter)


def inventory(used, others=(), device=0):
    """Also checks that taking it allocates nothing, imports nothing and warns of nothing."""
    before = torch.cuda.memory_stats()["allocation.all.allocated"], len(sys.modules)
    with warnings.catch_warnings(), torch._C.DisableTorchFunction():
        warnings.simplefilter("error")
        taken = take_inventory(used, others, device)
    assert (torch.cuda.memory_stats()["allocation.all.allocated"], len(sys.modules)) == before

    sizes = {}
    for segment in torch.cuda.memory_snapshot():
        sizes.update((block["address"], block["size"]) for block in segment["blocks"])
    totals = Counter()
    for label in taken.labels:
        totals[label[1:]] += sizes[label.address]
    labels = [dict(zip(("kind", "module", "dtype", "trainable", "in_use"), key)) for key in totals]
    return {
        "labels": [{**label, "bytes": size} for label, size in zip(labels, totals.values())],
        "names": sorted({module.name for module in taken.modules}),
        "facts": taken.facts,
    }


def plain():
    model, idle = Net().cuda(), nn.Linear(128, 128, bias=False, device="cuda", dtype=torch.bfloat16)
    model.blocks[0].requires_grad_(False)
    optimizer = torch.optim.AdamW(model.parameters())
    give_gradients(model.parameters())
    optimizer.step()
    return inventory([model.blocks[1], nn.MSELoss(), model], [idle, optimizer, "unknown", None])


def optimizers():
    found = {}
    for name, settings in OPTIMIZERS.items():
        model = Net().cuda()
        start = torch.cuda.memory_allocated()
        optimizer = getattr(torch.optim, name.split()[0])(model.parameters(), lr=0.1, **settings)
        facts = inventory([model], [optimizer])["facts"]
        before = torch.cuda.memory_allocated()
        give_gradients(model.parameters())
        gradients = torch.cuda.memory_allocated() - before
        torch.cuda.reset_peak_memory_stats()
        optimizer.step()
        optimizer.step()
        end = torch.cuda.memory_allocated()
        step = torch.cuda.max_memory_allocated() - end
        found[name] = {
            "facts": facts,
            "gradient": gradients,
            "optimizer": end - start - gradients,
            "step": step,
        }
        del model, optimizer
        gc.collect(1)
    return found


def unknown_optimizer():
    class AdamW(torch.optim.Optimizer):
        pass

    model = Net().cuda()
    return inventory([model], [AdamW(model.parameters(), {})])


def bare_tensors():
    image = torch.zeros(1024, device="cuda", requires_grad=True)
    optimizer = torch.optim.Adam([image])
    give_gradients([image])
    optimizer.step()
    return inventory([], [optimizer])


def half_moved():
    model = Net()
    model.embed.cuda()
    return inventory([], [model, Net()])


def wrapped():
    from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper

    model = Net().cuda().eval()
    model.blocks[0] = checkpoint_wrapper(model.blocks[0])
    return inventory([nn.DataParallel(torch.compile(model, backend="eager"), device_ids=[0])])


def scripted():
    from torch.jit._script import script  # PyTorch 2.16 has it under no public name

    return inventory([script(nn.Sequential(nn.Linear(128, 128, bias=False, device="cuda")))])


def lora():
    from accelerate import Accelerator
    from peft import LoraConfig, get_peft_model
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(vocab_size=512, n_embd=128, n_layer=3, n_head=2, bos_token_id=0, eos_token_id=0)
    base = GPT2LMHeadModel(config).bfloat16()
    base.gradient_checkpointing_enable()
    model = get_peft_model(base, LoraConfig(r=8, target_modules=["c_attn"], fan_in_fan_out=True))
    accelerator = Accelerator(mixed_precision="bf16")
    model, _ = accelerator.prepare(model.eval(), torch.optim.AdamW(model.parameters()))
    return inventory([model], [accelerator])


def odd_objects():
    model = nn.Linear(128, 128, bias=False, device="cuda")
    model.freed = nn.Parameter(torch.zeros(1024, device="cuda"))
    model.freed.untyped_storage().resize_(0)
    model.meta = nn.Linear(8, 8, device="meta")
    model.lazy = nn.LazyLinear(8, device="cuda")
    with torch._subclasses.FakeTensorMode():
        model.fake = nn.Linear(8, 8, device="cuda")
    model.register_buffer("sparse", torch.eye(4).to_sparse().cuda())
    model._parameters["view"] = model.weight.view(-1)
    model.meta.parent = model
    unbuilt = [nn.Linear, torch.optim.AdamW, nn.parallel.DistributedDataParallel]
    unbuilt.append(torch.distributed.fsdp.FullyShardedDataParallel)
    return inventory([model], [kind.__new__(kind) for kind in unbuilt])


def spied_on():
    calls = []

    def spy(name, original=None):
        def method(*arguments, **keywords):
            calls.append(name)
            return original(*arguments, **keywords)

        return method

    def spying(base, *methods, **extra):
        names = ("__getattribute__", "__hash__", "__eq__", "__repr__", *methods)
        return type(base)(
            "Spy", (base,), {**{name: spy(name, getattr(base, name)) for name in names}, **extra}
        )

    class Wrapper(torch.Tensor):
        @staticmethod
        def __new__(cls, inner):
            wrapper = torch.Tensor._make_wrapper_subclass(
                cls, inner.shape, device="cuda", dispatch_device=True, dispatch_sizes_strides_policy="sizes"
            )
            wrapper.inner = inner
            return wrapper

        __torch_dispatch__ = classmethod(spy("__torch_dispatch__"))

    model = spying(nn.Module, "parameters", "named_modules", "children", "__getattr__")()
    model._parameters = spying(dict, "items", "values", "__iter__", "__getitem__", "get")()
    model.weight = spying(nn.Parameter, "numel", "untyped_storage")(torch.zeros(256, device="cuda"))
    model._buffers["packed"] = Wrapper(torch.zeros(512, dtype=torch.int8, device="cuda"))
    optimizer = spying(torch.optim.Adam)(model.parameters())
    give_gradients(model.parameters())
    optimizer.step()
    proxy = spying(object, __dict__=property(spy("__dict__")), __class__=property(spy("__class__")))()
    calls.clear()
    return {**inventory([model], [optimizer, proxy]), "calls": list(calls)}


def references_left():
    model = nn.Sequential(nn.Linear(8, 8, device="cuda"))
    gc.disable()
    inventory([model])
    watched = [weakref.ref(each) for each in (model, model[0], model[0].weight)]
    del model
    gc.enable()
    return sum(each() is not None for each in watched)


CASES = [plain, optimizers, unknown_optimizer, bare_tensors, half_moved, wrapped, scripted, lora]
CASES += [odd_objects, spied_on, references_left]
print(json.dumps({case.__name__: case() for case in CASES}))
