"""One Llama MLP, forward and backward: swiglu.py torch|liger|tiled BATCH LENGTH WIDTH INNER_WIDTH."""

import sys

import torch
from peaks import print_peaks
from transformers import LlamaConfig
from transformers.models.llama.modeling_llama import LlamaMLP

kind = sys.argv[1]
batch, length, width, inner = map(int, sys.argv[2:])
config = LlamaConfig(hidden_size=width, intermediate_size=inner)

data = torch.randn(batch, length, width, device="cuda", dtype=torch.bfloat16, requires_grad=True)
if kind == "torch":
    mlp = LlamaMLP(config)
else:
    import liger_kernel.transformers as liger

    mlp = liger.LigerSwiGLUMLP(config) if kind == "liger" else liger.LigerTiledSwiGLUMLP(config, num_shards=4)
mlp.cuda().bfloat16()

for _ in range(3):  # the source takes the median of ten passes, which is any but the first
    torch.cuda.reset_peak_memory_stats()
    output = mlp(data)
    output.backward(torch.randn_like(output), retain_graph=True)
    del output
print_peaks()
