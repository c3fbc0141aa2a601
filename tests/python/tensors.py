"""Scans and watches PyTorch's tensors, on $SCENES_DEVICE. It raises one stomp, in the op `rogue`."""
import math
import os
import subprocess

import statd
import torch
from device import DEVICE


def refusal(function, *arguments):
    try:
        function(*arguments)
    except ValueError as error:
        return str(error)
    raise AssertionError(f"{function.__name__} took {arguments}")


values = torch.arange(300 * 1000, device=DEVICE).remainder(97).float().view(300, 1000)
values[1, 1], values[299, 998] = -math.inf, math.nan
for dtype in (torch.float64, torch.float32, torch.float16, torch.bfloat16):
    whole = torch.nn.Parameter(values.to(dtype))
    for view in (whole, whole.t(), whole[::2, 1:], whole[299].expand(3, -1), whole[1, 1], whole[:0]):
        flat, summary = view.detach().double().flatten(), statd.scan(view)
        bad, finite = (~flat.isfinite()).nonzero().flatten().tolist(), flat[flat.isfinite()]
        assert summary[:5] == (len(flat), flat.isnan().sum(), 0, flat.isneginf().sum(), bad[0] if bad else None)
        assert math.isclose(summary.norm, finite.norm())
assert statd.scan(torch.tensor([3 + 4j], device=DEVICE).conj()).mean == -0.5
assert statd.scan(torch.tensor([-5, 2], device=DEVICE)).min == -5
statd.counter("tokens", rank=torch.tensor(3)).add(torch.ones(5, device=DEVICE).sum())
assert statd.counter("tokens", rank=3).value == 5

assert "not dense" in refusal(statd.watch, "bad", values[:, ::2])
assert "not dense" in refusal(statd.watch, "bad", values[0].expand(2, -1))
assert "no plain memory" in refusal(statd.watch, "bad", torch.ones(2, device="meta"))
assert "no plain memory" in refusal(statd.scan, torch.ones(2).to_sparse())

weights = torch.ones(1000, 300, dtype=torch.bfloat16, device=DEVICE)
statd.watch("weights", weights.t(), frozen=True)
with statd.op("update", [weights[:, ::2]]):
    weights[:, ::2] += 1
with statd.op("rogue"):
    weights[900, 0] = 0
weights.data = torch.zeros(1, dtype=torch.bfloat16, device=DEVICE)
torch.zeros(1000, 300, dtype=torch.bfloat16, device=DEVICE)
assert statd.check() == 0
subprocess.run(["statctl", "watch", "check", str(os.getpid())], check=True)  # reads it from libstatd's thread
assert statd.dump()["watches"][0]["state"] == "ok"
