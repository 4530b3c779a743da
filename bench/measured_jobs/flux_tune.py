"""Tuning FLUX.2 klein 4B on pairs of 512-pixel images, with checkpointing: flux_tune.py full|lora.

The source also encodes its data and draws pictures, outside the window but with the same allocator.
That is left out.
"""

import sys

import diffusers
import peft
import torch
import transformers
from peaks import print_peaks

with torch.device("meta"):
    model = diffusers.Flux2Transformer2DModel(
        num_layers=5,
        num_single_layers=20,
        num_attention_heads=24,
        joint_attention_dim=7680,
        guidance_embeds=False,
    )
assert model.num_parameters() == 3_875_544_576  # as the source reports
model.bfloat16().to_empty(device="cuda").enable_gradient_checkpointing()
if sys.argv[1] == "lora":
    layers = "to_q to_k to_v to_out.0 add_q_proj add_k_proj add_v_proj to_add_out"
    layers += " to_qkv_mlp_proj linear_in linear_out"
    model = peft.get_peft_model(model, peft.LoraConfig(r=32, target_modules=layers.split()))
    assert model.get_nb_trainable_parameters()[0] == 38_338_560
optimizer = torch.optim.AdamW(model.train().parameters())

with torch.device("cuda"):
    judge = transformers.Dinov2Model(
        transformers.Dinov2Config(image_size=518)
    )  # idle, but on the GPU throughout
    prompts = torch.randn(14, 512, 7680, dtype=torch.bfloat16)
    images = torch.randn(14, 1024, 128, dtype=torch.bfloat16)
    text_places, image_places = (torch.zeros(2, n, 4, dtype=torch.long) for n in (512, 1024))
    times = torch.rand(2)

torch.cuda.empty_cache()
torch.cuda.reset_peak_memory_stats()
for _ in range(3):
    text, image = prompts[:2].clone(), images[:2].clone()
    noise = torch.randn_like(image)
    optimizer.zero_grad()
    guess = model(
        hidden_states=(image + noise) / 2,
        encoder_hidden_states=text,
        timestep=times,
        txt_ids=text_places,
        img_ids=image_places,
    ).sample
    torch.nn.functional.mse_loss(guess.float(), (noise - image).float()).backward()  # type: ignore[no-untyped-call]
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
print_peaks()
