"""Four AdamW steps of a torchvision classifier in float32, on 86-pixel images: conv_steps.py MODEL BATCH."""

import sys

import torch
import torchvision
from peaks import print_peaks

name, batch = sys.argv[1], int(sys.argv[2])
with torch.device("meta"):
    model = torchvision.models.get_model(name)
model.to_empty(device="cuda")
optimizer = torch.optim.AdamW(model.parameters())

for _ in range(4):
    images = classes = None  # the source's loop lets go of one batch before it sends the next
    images, classes = torch.empty(batch, 3, 86, 86).cuda(), torch.randint(10, (batch,)).cuda()
    scores = model(images)
    loss = torch.nn.functional.cross_entropy(scores, classes)
    optimizer.zero_grad()  # only now, as in the source
    loss.backward()  # type: ignore[no-untyped-call]
    optimizer.step()
print_peaks()
