"""ViT-B/16 under Lightning, in mixed precision."""

from __future__ import annotations

import lightning
import torch
from building import build, optimizer_for
from harness import STEPS, Options, run
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset
from transformers import ViTConfig, ViTForImageClassification
from transformers.models.vit.modeling_vit import ViTLayer

REMEDIES = [
    "smaller-batch",
    "checkpointing",
    "fused-optimizer",
    "smaller-optimizer",
    "bfloat16-weights",
    "adapters",
]
CLASSES = 100


class Classifier(lightning.LightningModule):
    def __init__(self, options: Options) -> None:
        super().__init__()
        self.options = options
        config = ViTConfig.from_dict({"num_labels": CLASSES})
        self.model = build(options, lambda: ViTForImageClassification(config), ViTLayer)

    def training_step(self, batch: list[Tensor]) -> Tensor:
        images, labels = batch
        return functional.cross_entropy(self.model(images).logits, labels)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return optimizer_for(self.options, self.parameters(), lr=1e-4)


def train(options: Options) -> None:
    count = STEPS * options.batch
    images = torch.randn(3, 224, 224).expand(count, -1, -1, -1)  # one picture, to spare host memory
    loader = DataLoader(TensorDataset(images, torch.randint(CLASSES, (count,))), options.batch)
    trainer = lightning.Trainer(
        accelerator="cuda",
        devices=1,
        precision="bf16-mixed",
        max_steps=STEPS,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(Classifier(options), loader)


if __name__ == "__main__":
    run(train, REMEDIES, batch=32, failing_mib=1536)
