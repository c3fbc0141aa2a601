"""Watches a PyTorch training run: `python -m statd.torch SCRIPT [ARGS]`, or `with statd.torch.monitor():`."""
from ._monitor import monitor

__all__ = ["monitor"]
