"""The second AdamW step of a stock model under autocast: amp_step.py MODEL BATCH LENGTH_OR_SIDE."""

import sys

import torch
from peaks import print_peaks

name, batch, size = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
half = torch.bfloat16 if torch.cuda.is_bf16_supported() else torch.float16  # a T4 says yes

if name == "resnet50":
    import torchvision

    model = torchvision.models.resnet50().cuda()
    data = torch.randn(batch, 3, size, size, device="cuda")
    classes = torch.randint(1000, (batch,), device="cuda")
else:
    import transformers

    if name == "gpt2":
        model = transformers.AutoModelForCausalLM.from_config(transformers.GPT2Config()).cuda()
    else:
        config = {"bert": transformers.BertConfig, "distilbert": transformers.DistilBertConfig}[name]()
        model = transformers.AutoModel.from_config(config).cuda()
    data = torch.randint(1000, (batch, size), device="cuda")
optimizer = torch.optim.AdamW(model.train().parameters())


def train() -> None:
    optimizer.zero_grad()
    with torch.autocast("cuda", half):
        if name == "resnet50":
            loss = torch.nn.functional.cross_entropy(model(data), classes)
        elif name == "gpt2":
            output = model(data, labels=data)  # lives to the end of the step, as in the source
            loss = output.loss
        else:
            output = model(data)
            loss = output.last_hidden_state.float().pow(2).mean()
    loss.backward()  # type: ignore[no-untyped-call]
    optimizer.step()


train()
torch.cuda.reset_peak_memory_stats()
train()
print_peaks()
