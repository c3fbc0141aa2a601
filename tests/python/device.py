"""The device that scenes run on. $SCENES_DEVICE may name a real one, such as cuda. With `pretend`, CPU tensors claim
to be elsewhere, on a device that lags behind the host, so that the code for accelerators runs without one."""
import os
from types import SimpleNamespace

import torch

DEVICE = os.environ.get("SCENES_DEVICE", "cpu")


class LateEvent:
    def __init__(self):
        self.queries = 0

    def query(self):
        self.queries += 1
        return self.queries > 2

    def synchronize(self):
        self.queries = 2


if DEVICE == "pretend":
    DEVICE = "cpu"
    torch.Tensor.is_cpu = False
    torch.cpu.current_stream = lambda device=None: SimpleNamespace(record_event=LateEvent)
    torch.cpu.memory_allocated = lambda device: 1234
