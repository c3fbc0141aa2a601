"""Watches a PyTorch training run: `python -m statd.torch SCRIPT [ARGS]`, or `with statd.torch.monitor():`."""
try:
    from ._monitor import monitor
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    # `python -m` gives one line, and no traceback, if what is missing has the name that it was asked for.
    raise ModuleNotFoundError("statd.torch needs PyTorch, which this Python does not have", name=__name__) from None

__all__ = ["monitor"]
