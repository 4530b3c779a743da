"""The job of the sample traces: it trains a little, and then leaks in evaluation until the GPU is full."""

import torch

model = torch.nn.Linear(1024, 1024, device="cuda")
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
batch = torch.empty(4096, 1024, device="cuda")
for _ in range(3):
    model(batch).sum().backward()
    optimizer.step()
    optimizer.zero_grad()

model.eval()
scores = []
with torch.no_grad():
    while True:
        scores.append(model(batch)[0])  # leak
