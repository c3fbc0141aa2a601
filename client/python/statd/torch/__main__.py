"""Runs a script as `python SCRIPT` would, under a monitor."""
import argparse
import atexit
import builtins
import os
import re
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType, TracebackType

from .._process import timeout_ns
from ._monitor import TIMEOUT, monitor

PACKAGE = os.path.dirname(__file__) + os.sep
UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def duration(text: str) -> float:
    match = re.fullmatch(r"\s*([\d.]+)\s*(ms|s|m|h|)\s*", text.lower())
    if not match:
        raise ValueError(text)
    return timeout_ns(float(match[1]) * UNITS[match[2] or "s"]) / 1e9


def parse() -> tuple[argparse.Namespace, bytes]:
    parser = argparse.ArgumentParser(
        prog="python -m statd.torch", usage="%(prog)s [--ops] [--timeout DURATION] SCRIPT [ARGS]", allow_abbrev=False,
        description="Run a training script, and report its steps, hangs and first NaN to statd.")
    parser.add_argument("--ops", action="store_true",
                        help="follow every op, to name the one where a NaN began; slow, and turns torch.compile off")
    parser.add_argument("--timeout", type=duration, default=TIMEOUT, metavar="DURATION",
                        help=f"a silence that counts as a stall, such as 30s or 20m (default: {TIMEOUT // 60}m)")
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.command[:1] == ["--"]:
        del options.command[0]
    if not options.command:
        parser.error("name the script to run")
    try:
        return options, Path(options.command[0]).read_bytes()
    except OSError as error:
        parser.error(f"cannot read {options.command[0]!r}: {error.strerror}")


def become(command: list[str]) -> ModuleType:
    """The script stays __main__ to the end, for pickle, multiprocessing and its own atexit handlers."""
    script = ModuleType("__main__")
    script.__file__ = os.path.join(os.getcwd(), command[0])
    vars(script).update(__builtins__=builtins, __cached__=None, __loader__=SourceFileLoader("__main__", command[0]))
    if "__annotations__" in globals():
        script.__annotations__ = {}
    sys.modules["__main__"] = script
    sys.argv = command
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(command[0]))
    return script


def strip(error: BaseException | None, seen: set[int]) -> None:
    """Takes our frames, and runpy's, out of an exception and those that led to it."""
    if error is None or id(error) in seen:
        return
    seen.add(id(error))
    kept, entry = [], error.__traceback__
    while entry:
        if not entry.tb_frame.f_code.co_filename.startswith((PACKAGE, "<frozen runpy>")):
            kept.append(entry)
        entry = entry.tb_next
    for earlier in reversed(kept):
        entry = TracebackType(entry, earlier.tb_frame, earlier.tb_lasti, earlier.tb_lineno)
    error.__traceback__ = entry
    strip(error.__cause__, seen)
    strip(error.__context__, seen)


def hide_from_traceback() -> None:
    show = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, _: TracebackType | None) -> None:
        strip(error, set())
        show(kind, error, error.__traceback__)
    sys.excepthook = hook


def main() -> None:
    options, source = parse()
    script = become(options.command)
    if not os.environ.get("STATD_APP"):
        os.environ["STATD_APP"] = Path(options.command[0]).stem
    if options.ops:
        print("statd.torch: --ops slows training, by several times if its ops are small, and turns torch.compile off",
              file=sys.stderr)

    # The script's threads may train on after it has returned.
    running = monitor(ops=options.ops, timeout=options.timeout)
    running.__enter__()
    atexit.register(running.__exit__, None, None, None)
    try:
        exec(compile(source, str(script.__file__), "exec", dont_inherit=True), vars(script))
    except BaseException:
        hide_from_traceback()
        raise


if __name__ == "__main__":
    main()
