"""Spreads a Flan-T5 over three or more GPUs, and runs out of memory on GPU 0 before the first batch.

`prepare` moves the whole model to the Accelerator's one device. `--fixed` prepares only the data.
"""

import argparse

import torch
from accelerate import Accelerator, dispatch_model
from torch.utils.data import DataLoader, TensorDataset
from transformers import T5Config, T5ForConditionalGeneration

VOCABULARY = 32128
LAYERS = 12
MEMORY_LIMIT = 640 * 2**20  # for each GPU, so that it fails as quickly on any card


def device_map(gpus: int) -> dict[str, int]:
    """Leaves GPU 0 the embeddings and room for the outputs, as `balanced_low_0` does."""
    places = {"shared": 0, "lm_head": 0}
    for stack in ("encoder", "decoder"):
        places.update({f"{stack}.{part}": 0 for part in ("embed_tokens", "final_layer_norm", "dropout")})
        places.update({f"{stack}.block.{k}": 1 + k * (gpus - 1) // LAYERS for k in range(LAYERS)})
    return places


def load(gpus: int) -> torch.nn.Module:
    """Has the shape of flan-t5-base. Only sizes matter here, so the weights are left uninitialised."""
    config = T5Config(
        vocab_size=VOCABULARY,
        d_model=768,
        d_ff=2048,
        num_layers=LAYERS,
        num_heads=12,
        feed_forward_proj="gated-gelu",
    )
    with torch.device("meta"):
        model = T5ForConditionalGeneration(config)
    model.to_empty(device="cpu").tie_weights()
    dispatch_model(model, device_map(gpus))
    # Today's Accelerate sees this attribute and leaves the model alone. Without it, `prepare` acts as it used
    # to, and as it still does for a model that was placed by hand.
    del model.hf_device_map
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fixed", action="store_true", help="run the fixed job")
    fixed = parser.parse_args().fixed

    gpus = torch.cuda.device_count()
    if gpus < 3:
        parser.error("this needs three or more GPUs; try it under `gpumemtrace run --simulate 4x24GiB`")
    for gpu in range(gpus):
        capacity = torch.cuda.get_device_properties(gpu).total_memory
        torch.cuda.set_per_process_memory_fraction(MEMORY_LIMIT / capacity, gpu)
    accelerator = Accelerator()
    model = load(gpus).eval()
    prompts = DataLoader(TensorDataset(torch.randint(VOCABULARY, (48, 32))), batch_size=4)
    if fixed:
        prompts = accelerator.prepare(prompts)
    else:
        model, prompts = accelerator.prepare(model, prompts)
    with torch.no_grad():
        answers = [
            model(tokens, decoder_input_ids=tokens[:, :1]).logits.argmax(-1).cpu() for (tokens,) in prompts
        ]
    print(f"answered {len(answers)} batches")


if __name__ == "__main__":
    main()
