"""A training script that knows nothing of statd. Its loss stays finite, but in step 20 its weights become NaN."""
import torch

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.ReLU(), torch.nn.Linear(32, 4))
optimizer = torch.optim.Adam(model.parameters())

for step in range(30):
    left, right = torch.randn(16, 8), torch.randn(16, 8)
    if step == 20:
        right[5] = left[5]  # a duplicate in the data
    distance = (model(left) - model(right)).square().sum(1).sqrt()
    optimizer.zero_grad()
    distance.mean().backward()
    optimizer.step()
