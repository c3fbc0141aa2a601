"""Asking the daemon."""
import os
from typing import Any

from . import _native


class Refused(Exception):
    """The daemon answered with an error. `code` is the protocol's."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message, code)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[0])


def _exchange(request: bytes, timeout: float | None) -> bytes:
    import socket

    paths = _native.sockets()
    for path in paths:
        with socket.socket(socket.AF_UNIX) as peer:
            peer.settimeout(timeout)
            try:
                peer.connect(path)
            except (FileNotFoundError, ConnectionRefusedError):
                continue
            except OSError as error:
                raise OSError(error.errno, f"cannot connect to statd: {error.strerror}", os.fsdecode(path)) from None
            peer.sendall(request, socket.MSG_NOSIGNAL)
            with peer.makefile("rb") as replies:
                return replies.readline()
    raise ConnectionError(f"statd is not listening on {' or '.join(map(os.fsdecode, paths))}")


def dump(match: str | None = None, *, timeout: float | None = 30, **selection: object) -> dict[str, Any]:
    """The daemon's series, processes, watches and findings, as `statctl dump --json` prints them.

    `match` is a glob for names, and `selection` the other parameters of the protocol's dump, such as app, pid or by.
    Raises OSError if there is no daemon or it is silent for `timeout` seconds, and Refused if it refuses."""
    import json

    params = {key: value for key, value in dict(selection, match=match).items() if value is not None}
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "dump", "params": params})
    line = _exchange(request.encode() + b"\n", timeout)
    if not line.endswith(b"\n"):
        raise ConnectionError("statd hung up before it had answered")
    reply = json.loads(line)
    if "error" in reply:
        raise Refused(reply["error"]["message"], reply["error"]["code"])
    result: dict[str, Any] = reply["result"]
    return result
