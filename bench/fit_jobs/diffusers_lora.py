"""LoRA on a UNet of Stable Diffusion 1.5's size, and then its validation pictures."""

import diffusers
import torch
from accelerate import Accelerator
from peft import LoraConfig

BATCH = 4


def prompts(count: int) -> torch.Tensor:
    return torch.randn(count, 77, 768).cuda().half()


accelerator = Accelerator(mixed_precision="fp16")
with torch.device("cuda"):
    unet = (
        diffusers.UNet2DConditionModel(sample_size=64, cross_attention_dim=768).half().requires_grad_(False)
    )
    vae = diffusers.AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 4,
        up_block_types=["UpDecoderBlock2D"] * 4,
        block_out_channels=[128, 256, 512, 512],
        layers_per_block=2,
    )
    vae.half().requires_grad_(False)
unet.add_adapter(LoraConfig(r=8, target_modules=["to_k", "to_q", "to_v", "to_out.0"]))
adapters = [weight for weight in unet.parameters() if weight.requires_grad]
for weight in adapters:
    weight.data = weight.data.float()
scheduler = diffusers.DDPMScheduler()
unet, optimizer = accelerator.prepare(unet, torch.optim.AdamW(adapters))

for _ in range(3):
    latents = vae.encode(torch.randn(BATCH, 3, 512, 512).cuda().half()).latent_dist.sample() * 0.18215
    noise, times = torch.randn_like(latents), torch.randint(0, 1000, (BATCH,), device="cuda")
    predicted = unet(scheduler.add_noise(latents, noise, times), times, prompts(BATCH)).sample
    accelerator.backward(torch.nn.functional.mse_loss(predicted.float(), noise.float()))
    accelerator.clip_grad_norm_(adapters, 1.0)
    optimizer.step()
    optimizer.zero_grad()

for sampler in diffusers.DPMSolverMultistepScheduler(), diffusers.EulerDiscreteScheduler():
    sampler.set_timesteps(4, device="cuda")
    latents = torch.randn(1, 4, 64, 64, device="cuda").half()
    with torch.no_grad():
        for time in sampler.timesteps:
            predicted = unet(sampler.scale_model_input(latents, time), time, prompts(1)).sample
            latents = sampler.step(predicted, time, latents).prev_sample
        vae.decode(latents.half())
