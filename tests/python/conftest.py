"""$STATD_BUILD is the build folder. Programs run in $STATD_PYTHON, which may hold another PyTorch than pytest's own."""
import json
import os
import signal
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

BUILD = Path(os.environ["STATD_BUILD"]).resolve()
PYTHON = os.environ.get("STATD_PYTHON") or sys.executable
PATIENCE = 300


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


class Host:
    """A folder with a daemon of its own, in which programs run."""

    def __init__(self, folder):
        self.folder = folder
        self.socket = str(folder / "statd.sock")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("STATD_")}
        self.env.update(STATD_SOCKET=self.socket, PYTHONPATH=str(BUILD / "python"), OMP_NUM_THREADS="1",
                        PATH=f"{BUILD / 'bin'}:{os.environ['PATH']}")
        self.started = []

    def start(self, *command, **options):
        self.started.append(subprocess.Popen(command, cwd=self.folder, env=self.env, text=True, start_new_session=True,
                                             **options))
        return self.started[-1]

    def start_daemon(self):
        self.start("statd", "--no-store", "--quiet", "--sample-interval", "50ms", "--growth-interval", "1s")
        with socket.socket(socket.AF_UNIX) as peer:
            wait_for(lambda: peer.connect_ex(self.socket) == 0)

    def stop(self):
        for process in self.started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()

    def run(self, *command, status=0):
        process = self.start(*command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        out, err = process.communicate(timeout=PATIENCE)
        assert process.returncode == status, out + err
        return subprocess.CompletedProcess(command, status, out, err)

    def write(self, source, name="script.py"):
        (self.folder / name).write_text(textwrap.dedent(source))
        return name

    def python(self, source, *arguments, status=0):
        return self.run(PYTHON, self.write(source), *arguments, status=status)

    def converse(self, *arguments):
        """Starts Python, which prints a line whenever it waits for one."""
        process = self.start(PYTHON, "-u", *arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=1)
        assert process.stdout.readline()
        return process

    def statctl(self, *arguments):
        return json.loads(self.run("statctl", *map(str, arguments), "--json").stdout)

    def series(self, name):
        (series,) = self.statctl("dump", name, "--by", "name")["series"]
        return series

    def findings(self):
        return self.statctl("findings")["findings"]


def open_host(tmp_path_factory):
    host = Host(tmp_path_factory.mktemp("host"))
    try:
        host.start_daemon()
        yield host
    finally:
        host.stop()


@pytest.fixture
def host(tmp_path_factory):
    yield from open_host(tmp_path_factory)


@pytest.fixture(scope="module")
def shared_host(tmp_path_factory):
    yield from open_host(tmp_path_factory)


# What pytest's own process counts reaches no daemon.
os.environ["STATD_SOCKET"] = str(BUILD / "python/absent.sock")
sys.path.insert(0, str(BUILD / "python"))
