"""Tuning Llama 3.2 3B in bfloat16, at batch 4: llama3b_tune.py full|lora|dora.

The source's batches vary in length. These all have the greatest length that it allows, which is a guess
at its longest. Its evaluations, which have no gradients, are left out.
"""

import sys

import peft
import torch
import transformers
from peaks import print_peaks

method = sys.argv[1]
config = transformers.LlamaConfig(
    vocab_size=128256,
    hidden_size=3072,
    intermediate_size=8192,
    num_hidden_layers=28,
    num_attention_heads=24,
    num_key_value_heads=8,
    tie_word_embeddings=True,
)
with torch.device("cuda"):
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
torch.cuda.empty_cache()  # building makes an output layer that tying then drops; loading would not
if method != "full":
    layers = ["q_proj", "v_proj"]
    adapter = peft.LoraConfig(task_type="CAUSAL_LM", r=32, target_modules=layers, use_dora=method == "dora")
    model = peft.get_peft_model(model, adapter)
optimizer = torch.optim.AdamW(model.train().parameters())

tokens = torch.randint(1000, (4, 768)).cuda()
mask = (torch.arange(768) < torch.tensor([[768], [700], [700], [700]])).long().cuda()  # a batch is padded
for _ in range(3):
    optimizer.zero_grad()
    output = model(input_ids=tokens, attention_mask=mask, labels=tokens, num_items_in_batch=2868)
    output.loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
print_peaks()
