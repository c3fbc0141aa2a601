"""pip installs the package with no index. The other tests use what it built from the checkout."""
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def pip(host):
    """In an environment that has no setuptools or wheel, and neither NumPy nor PyTorch."""
    del host.env["PYTHONPATH"]
    host.env.update(CFLAGS="-O0", PIP_NO_INDEX="1", PIP_NO_CACHE_DIR="1", PYTHONDONTWRITEBYTECODE="1")
    host.run(sys.executable, "-m", "venv", "--without-pip", "venv")
    return lambda *arguments: host.run(sys.executable, "-m", "pip", "--python", "venv/bin/python", *arguments)


def assert_it_counts(host):
    host.run("venv/bin/python", "-c", "import statd; statd.counter('installed').add(3)")
    assert host.series("installed")["total"] == 3
    assert list(host.folder.glob("venv/lib/*/site-packages/statd/py.typed"))


def test_from_a_wheel_made_from_the_sdist(host, pip):
    host.run(sys.executable, "-c", f"import sys; sys.path[:0] = [{str(ROOT / 'client/python')!r}]\n"
                                   "import backend; backend.build_sdist('.')")
    pip("wheel", *host.folder.glob("statd-*.tar.gz"))
    pip("install", *host.folder.glob("statd-*-cp311-abi3-linux_*.whl"))
    assert_it_counts(host)
    pip("uninstall", "--yes", "statd")
    assert not list(host.folder.glob("venv/lib/*/site-packages/statd*"))


def test_from_a_git_url(host, pip):
    for folder in ("client", "proto"):
        shutil.copytree(ROOT / folder, host.folder / "repo" / folder)
    git = ("git", "-C", "repo", "-c", "user.name=Test", "-c", "user.email=test@localhost")
    for command in (["init"], ["add", "."], ["commit", "-m", "Sources"]):
        host.run(*git, *command)
    pip("install", f"git+file://{host.folder}/repo#subdirectory=client/python")
    assert_it_counts(host)
