"""Training runs, healthy and not. `scenes.py [--ops] NAME...` runs each under a monitor of its own, in one process,
since importing PyTorch takes longer than any of them. It prints what each raised.

A comment of the form `# NAME` marks the line that a scene's finding should name."""
import contextlib
import gc
import json
import os
import sys
import threading
import traceback
import weakref

import numpy as np
import statd
import statd.torch
import torch
from device import DEVICE
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

BAD_STEP = 3


def network():
    return nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 4)).to(DEVICE)


def train(loss_of, model=None, optimizer=None, after_backward=None):
    """`loss_of` gets the model's output, and whether this is the step that goes wrong."""
    model = model or network()
    optimizer = optimizer or torch.optim.SGD(model.parameters(), lr=0.01)
    for step in range(6):
        optimizer.zero_grad()
        loss_of(model(torch.randn(5, 4, device=DEVICE)), step == BAD_STEP).backward()
        if after_backward and step == BAD_STEP:
            after_backward(model)
        optimizer.step()


def forward():
    def loss_of(y, bad):
        y = y.abs() + (-100 if bad else 1)
        return torch.log(y).mean()  # forward
    train(loss_of)


def steep(y, bad):
    """Its value is finite, and its gradient is not."""
    y = y.abs() * (0 if bad else 1)
    y = y.sqrt()  # backward
    return y.mean()


def backward():
    train(steep)


def checkpointed():
    train(lambda y, bad: checkpoint(steep, y, bad, use_reentrant=False))


def reentrant():
    train(lambda y, bad: checkpoint(steep, y, bad, use_reentrant=True))


def fused():
    """PyTorch 1.13 fuses only on CUDA."""
    model, how = network(), "fused" if hasattr(torch, "compile") else "foreach"
    train(steep, model, torch.optim.AdamW(model.parameters(), **{how: True}))


def sparse_gradients():
    table = nn.Sequential(nn.Embedding(3, 4, sparse=True)).to(DEVICE)
    table.register_forward_pre_hook(lambda _, inputs: (inputs[0] > 0).long())
    train(steep, table)


def accumulation():
    model = network()

    def loss_of(y, bad):
        (model(y.detach()) * 0 + (-1 if bad else 1)).sqrt().mean().backward()  # accumulation
        return y.mean()
    train(loss_of, model)


def no_optimizer():
    model = network()
    for step in range(6):
        steep(model(torch.randn(5, 4, device=DEVICE)), step == BAD_STEP).backward()
        for parameter in model.parameters():
            parameter.data -= 0.01 * parameter.grad


def taking_turns():
    critic, actor = (torch.optim.SGD(network().parameters(), lr=0.01) for _ in range(2))
    for optimizer in [critic, critic, critic, actor] * 3:
        optimizer.step()
    assert statd.dump(pid=os.getpid())["processes"][0]["step"] == 9


def overflow():
    def loss_of(y, bad):
        half = (y.abs() + 1000).half()
        half = half * (1000 if bad else 0.001)  # overflow
        return torch.softmax(half.float(), 1)[:, 0].mean()
    train(loss_of)


def benign_first():
    def loss_of(y, bad):
        with torch.no_grad():
            weight = torch.where(y > 0, y.log(), torch.acos(y * 0 + (2 if bad else 0)))  # benign_first
        return (y * weight).mean()
    train(loss_of)


def hidden_by_where():
    def loss_of(y, bad):
        root = torch.sqrt(y if bad else y.abs())  # hidden_by_where
        return torch.where(y > 0, root, y).mean()
    train(loss_of)


def masked_row():
    def loss_of(y, bad):
        mask = torch.zeros(5, 4, device=DEVICE)
        mask[0, 0 if bad else 1:] = -float("inf")
        return torch.softmax(y + mask, 1)[:, 0].mean()  # masked_row
    train(loss_of)


def in_place_on_a_slice():
    def loss_of(y, bad):
        scale = torch.full((4, 10), -1.0 if bad else 1.0, device=DEVICE)
        scale.t()[::2].sqrt_()  # in_place_on_a_slice
        scale.mul_(2)
        return (y * scale.t()[::2]).mean()
    train(loss_of)


def foreach():
    def spoil(model):
        gradients = [parameter.grad for parameter in model.parameters()]
        gradients[2].zero_()
        torch._foreach_div_(gradients, [1, 1, 0, 1])  # foreach
    train(lambda y, bad: y.square().mean(), after_backward=spoil)


def bad_data():
    def loss_of(y, bad):
        target = torch.from_numpy(np.full((5, 4), np.nan if bad else 0, "f4"))
        target -= 1  # bad_data
        return (y - target.to(DEVICE)).square().mean()
    train(loss_of)


def in_a_thread():
    thread = threading.Thread(target=forward)
    thread.start()
    thread.join()


def under_another_mode():
    class Counting(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            seen.append(func)
            return func(*args, **(kwargs or {}))

    seen = []
    with Counting():
        forward()
    assert seen.count(torch.ops.aten.log.default) == 6


def loss_alone():
    model = network()
    (model(torch.ones(1, 4, device=DEVICE)) * float("inf")).abs().sum().backward()  # loss_alone


def large_model():
    """So large that the default mode does not look at it after every step."""
    model = network()
    model.wide = nn.Identity()
    model.wide.table = nn.Parameter(torch.zeros(1 << 24, device=DEVICE))
    train(lambda y, bad: y.square().mean(), model, after_backward=lambda model: model[2].bias.grad.fill_(float("nan")))


class Samples(torch.utils.data.Dataset):
    def __init__(self, bad):
        self.bad = bad

    def __len__(self):
        return 12

    def __getitem__(self, index):
        statd.counter("samples").add()
        return torch.rsqrt(torch.full((4,), -1.0 if index // 2 == self.bad else 1.0 + index))  # Samples


def loaded(method, bad=BAD_STEP):
    loader = iter(torch.utils.data.DataLoader(Samples(bad), 2, num_workers=1, multiprocessing_context=method))
    train(lambda y, bad: (y[:2] * next(loader).to(DEVICE)).mean())


def loader_fork():
    loaded("fork")


def loader_spawn():
    loaded("spawn")


def loader_forkserver():
    loaded("forkserver")


def transformer():
    layer = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
    model = nn.TransformerEncoder(layer, 2).to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), foreach=True)
    causal = torch.full((3, 3), -float("inf"), device=DEVICE).triu(1)
    padding = torch.tensor([[0, 0, -float("inf")], [0, 0, 0]], device=DEVICE)
    for batch in torch.utils.data.DataLoader(Samples(None), 6, num_workers=2, multiprocessing_context="fork"):
        optimizer.zero_grad()
        with torch.autocast(DEVICE, torch.bfloat16):
            output = model(batch.view(2, 3, 4).to(DEVICE), causal, padding)
        nn.functional.cross_entropy(output.float().flatten(0, 1), torch.arange(6, device=DEVICE) % 4).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
    with torch.no_grad():
        model.eval()(torch.ones(2, 3, 4, device=DEVICE), src_key_padding_mask=padding < 0)


def benign():
    def loss_of(y, bad):
        torch.empty(1000, device=DEVICE).fill_(float("nan")).resize_(2000)
        logs = torch.where(y > 0, y.log(), torch.zeros_like(y))
        masked = checkpoint(lambda z: z.masked_fill(z < z.max(), -float("inf")), y.flatten(), use_reentrant=True)
        return logs.mean() + (y * 0).norm() + masked.softmax(0)[0]
    train(loss_of)


def scaler():
    """Its first steps overflow, and are skipped. Older PyTorch has GradScaler only for CUDA, so this does the same."""
    model, skipped = network(), 0
    optimizer, scale = torch.optim.SGD(model.parameters(), lr=0.01), 2.0**20
    for _ in range(10):
        optimizer.zero_grad()
        (model(torch.ones(1, 4, device=DEVICE)).half().float().sum() * scale).backward()
        if all(parameter.grad.div_(scale).isfinite().all() for parameter in model.parameters()):
            optimizer.step()
        else:
            scale, skipped = scale / 2, skipped + 1
    assert 0 < skipped < 10


def odd_parameters():
    model = network()
    model[0].mask = nn.Parameter(torch.tensor([0, -float("inf")], device=DEVICE))
    model[0].unused = nn.Parameter(torch.tensor([float("nan")], device=DEVICE))
    model[0].huge = nn.Parameter(torch.full((64,), 60000, dtype=torch.half, device=DEVICE))
    model[0].complex = nn.Parameter(torch.ones(2, dtype=torch.cfloat, device=DEVICE))
    model[0].lazy = nn.LazyLinear(1)
    table = nn.Embedding(3, 4, sparse=True).to(DEVICE)
    optimizer = torch.optim.SGD([*model.parameters(), *table.parameters()], lr=0.01)
    row = torch.tensor([1], device=DEVICE)
    train(lambda y, bad: (y * table(row)).mean() + model[0].mask.softmax(0)[0], model, optimizer)


def late_group():
    model = network()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    optimizer.step()
    optimizer.add_param_group({"params": nn.Parameter(torch.tensor([0, -float("inf")], device=DEVICE))})
    train(lambda y, bad: y.mean(), model, optimizer)


def inference():
    model = network()
    with torch.inference_mode():
        model(torch.randn(5, 4, device=DEVICE)).mul_(2)[0].log_()


def compiled():
    if not hasattr(torch, "compile"):
        return
    model = network()
    optimizer = torch.optim.Adam(model.parameters())

    @torch.compile(backend="eager")
    def step(batch):
        model(batch).sum().backward()
        optimizer.step()

    train(lambda y, bad: y.mean(), torch.compile(model, backend="eager", fullgraph=True))
    for _ in range(2):
        step(torch.ones(1, 4, device=DEVICE))


def dropped_model():
    """It is freed, though a device has yet to say that its last step went wrong."""
    model = network()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    (model(torch.ones(1, 4, device=DEVICE)) * 0).sqrt().sum().backward()
    optimizer.step()
    weight = weakref.ref(model[0].weight)
    del model, optimizer
    gc.collect()
    assert weight() is None


def allocator():
    train(lambda y, bad: y.mean())
    (series,) = statd.dump("torch.memory.allocated")["series"]
    assert (series["labels"], series["value"]) == ({"device": "cpu"}, 1234)


@contextlib.contextmanager
def frozen(tensors):
    for name, tensor in tensors.items():
        statd.watch(name, tensor, frozen=True)
    yield
    for name in tensors:
        statd.unwatch(name)


def declared_writes():
    model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4)).to(DEVICE)
    with frozen(model.state_dict()):
        train(lambda y, bad: y.square().mean(), model, torch.optim.Adam(model.parameters(), foreach=True))
        torch.add(model[0].bias.data[::2], 1, out=model[0].weight.data[1, ::2])


library = torch.library.Library("scenes", "DEF")
library.define("rogue(Tensor victim) -> Tensor")
library.impl("rogue", lambda victim: victim.add_(1).clone(), DEVICE.upper())


def stomp():
    weights = torch.zeros(4, dtype=torch.bfloat16, device=DEVICE)
    with frozen({"weights": weights}):
        torch.ops.scenes.rogue(weights * 2)
        torch.ops.scenes.rogue(weights)


def play(name, ops):
    torch.manual_seed(1)
    revision = statd.dump(parts=["findings"])["revision"]
    try:
        with statd.torch.monitor(ops=ops):
            globals()[name]()
    except Exception:
        return traceback.format_exc()
    return statd.dump(parts=["findings"], after=revision)["findings"]


if __name__ == "__main__":
    print(json.dumps({name: play(name, "--ops" in sys.argv) for name in sys.argv[1:] if name != "--ops"}))
