"""Fine-tunes and evaluates google/flan-t5-small through Accelerate. `--from-config` needs no download."""

import gc
import sys

import torch
from accelerate import Accelerator
from figures import print_figures
from torch.utils.data import DataLoader
from transformers import AutoModelForSeq2SeqLM, T5Config

if "--from-config" in sys.argv:
    config = T5Config(
        vocab_size=32128,
        d_model=512,
        d_ff=1024,
        num_layers=8,
        num_heads=6,
        feed_forward_proj="gated-gelu",
        decoder_start_token_id=0,
    )
    model = AutoModelForSeq2SeqLM.from_config(config)
else:
    model = AutoModelForSeq2SeqLM.from_pretrained("google/flan-t5-small")

accelerator = Accelerator()
loader = DataLoader(torch.randint(2, 32000, (32, 48)), batch_size=4)
optimizer = torch.optim.AdamW(model.parameters())
model, optimizer, loader = accelerator.prepare(model.train(), optimizer, loader)  # weights
for tokens in loader:
    accelerator.backward(model(input_ids=tokens, labels=tokens).loss)
    optimizer.step()  # state
    optimizer.zero_grad()
model.eval()
for tokens in loader:
    with torch.no_grad():
        model(input_ids=tokens, labels=tokens)

gc.collect()
print_figures()
