"""The second QLoRA step on 1024 tokens, checkpointed and with eager attention: qlora_step.py qwen|mistral."""

import sys
from typing import Any

import bitsandbytes as bnb
import peft
import torch
import transformers
from peaks import print_peaks

config: Any
if sys.argv[1] == "qwen":  # Qwen2.5 7B
    count = 7_615_616_512
    config = transformers.Qwen2Config(
        vocab_size=152064,
        hidden_size=3584,
        intermediate_size=18944,
        num_hidden_layers=28,
        num_attention_heads=28,
        num_key_value_heads=4,
    )
else:  # Mistral 7B v0.3
    count = 7_248_023_552
    config = transformers.MistralConfig(vocab_size=32768, sliding_window=None)
config.use_cache = False
with torch.device("meta"):
    model = transformers.AutoModelForCausalLM.from_config(
        config, dtype=torch.float16, attn_implementation="eager"
    )
assert model.num_parameters() == count  # as the source reports

# What from_pretrained does with load_in_4bit, but with no checkpoint to read.
for name, old in list(model.named_modules()):
    old.to_empty(device="cuda", recurse=False)
    if isinstance(old, torch.nn.Linear) and name != "lm_head":
        new = bnb.nn.Linear4bit(
            old.in_features, old.out_features, False, torch.float16, False, "nf4", device="meta"
        )
        new.weight = bnb.nn.Params4bit(
            old.weight.data, compress_statistics=False, quant_type="nf4", module=new
        ).cuda()
        new.bias, old.weight = old.bias, None  # type: ignore[assignment]
        model.set_submodule(name, new)
model.is_loaded_in_4bit = True

model = peft.prepare_model_for_kbit_training(model)  # type: ignore[no-untyped-call]
layers = ["q_proj", "k_proj", "v_proj", "o_proj"]
model = peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM", r=16, target_modules=layers))
model.gradient_checkpointing_enable({"use_reentrant": False})
optimizer = torch.optim.AdamW(p for p in model.train().parameters() if p.requires_grad)
tokens = torch.randint(1000, (1, 1024), device="cuda")

for _ in range(2):
    torch.cuda.reset_peak_memory_stats()
    optimizer.zero_grad()
    output = model(input_ids=tokens, labels=tokens)
    output.loss.backward()
    optimizer.step()
    del output
print_peaks()
