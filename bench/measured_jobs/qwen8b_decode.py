"""Qwen3 8B in bfloat16 reads nine tokens and writes two."""

import torch
import transformers
from peaks import print_peaks

config = transformers.Qwen3Config(
    hidden_size=4096, intermediate_size=12288, num_hidden_layers=36, num_key_value_heads=8
)
with torch.device("cuda"):
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
assert model.num_parameters() == 8_190_735_360  # as the source reports

torch.cuda.reset_peak_memory_stats()
with torch.inference_mode():
    output = model(torch.ones(1, 9, dtype=torch.long).cuda(), torch.ones(1, 9, dtype=torch.long).cuda())
    token = output.logits[:, -1:].argmax(-1)
    output = model(token, torch.ones(1, 10, dtype=torch.long).cuda(), past_key_values=output.past_key_values)
print_peaks()
