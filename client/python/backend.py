"""Builds the wheel and the sdist (PEP 517) with the standard library and a C compiler, so that pip works offline."""
import base64
import hashlib
import io
import os
import re
import shlex
import subprocess
import sysconfig
import tarfile
import tempfile
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
# An sdist carries its part of the checkout in this folder.
BUNDLED = "libstatd"
ROOT = HERE / BUNDLED if (HERE / BUNDLED).is_dir() else HERE.parent.parent
LIBRARY_FOLDERS = ["proto", "client/lib", "client/tensor"]
SONAME = "libstatd.so.0"
TAG = "cp311-abi3-" + re.sub(r"\W", "_", sysconfig.get_platform())
FLAGS = ["-std=gnu23", "-D_GNU_SOURCE", "-fPIC", "-fvisibility=hidden", "-pthread", "-ffunction-sections", "-O2"]


def files(base: Path, folders: list[str], *suffixes: str) -> dict[str, Path]:
    paths = sorted(path for folder in folders for path in (base / folder).rglob("*") if path.suffix in suffixes)
    return {str(path.relative_to(base)): path for path in paths}


def package_files() -> dict[str, Path]:
    return files(HERE, ["statd"], ".py", ".pyi", ".typed")


def version() -> str:
    try:
        return str(re.findall(r'STATD_RELEASE "(.*)"', (ROOT / "proto/limits.h").read_text())[0])
    except FileNotFoundError:
        raise SystemExit(f"libstatd's sources are not in {ROOT}: build from a whole checkout or an sdist") from None


def metadata() -> bytes:
    project = tomllib.loads((HERE / "pyproject.toml").read_text())["project"]
    return (f"Metadata-Version: 2.2\nName: {project['name']}\nVersion: {version()}\n"
            f"Summary: {project['description']}\nRequires-Python: {project['requires-python']}\n").encode()


def run_compiler(*arguments: str | Path) -> None:
    try:
        subprocess.run([*shlex.split(os.environ.get("CC", "cc")), *map(str, arguments)], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(f"{error}\nstatd needs GCC 16 or clang 22 as $CC, and the headers of Python and xxHash. "
                         "On Debian: apt-get install libc6-dev python3-dev libxxhash-dev") from None


def cc(*arguments: str | Path, flags_from: str) -> None:
    users_flags = [flag for variable in ("CFLAGS", flags_from) for flag in shlex.split(os.environ.get(variable, ""))]
    run_compiler(*FLAGS, *arguments, *users_flags)


def compile_folders(base: Path, folders: list[str], scratch: Path) -> list[Path]:
    includes = [f"-I{folder}" for folder in (ROOT, ROOT / "client/include", sysconfig.get_path("include"))]
    sources = {scratch / (name.replace("/", "-") + ".o"): path for name, path in files(base, folders, ".c").items()}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda target: cc(*includes, "-c", sources[target], "-o", target, flags_from="CPPFLAGS"),
                      sources))
    return list(sources)


def binaries(scratch: Path) -> dict[str, Path]:
    """The library keeps its soname, so the loader gives Python and any C code in the process one copy of it."""
    library, extension = scratch / SONAME, scratch / "_native.abi3.so"
    run_compiler("-fsyntax-only", ROOT / "proto/compiler.h")
    objects = compile_folders(ROOT, LIBRARY_FOLDERS, scratch)
    proto = [path for path in objects if path.name.startswith("proto-")]
    cc("-shared", "-o", library, *objects, f"-Wl,--gc-sections,-soname,{SONAME},-z,nodelete,-z,now",
       f"-Wl,-Bsymbolic-functions,--version-script={ROOT / 'client/lib/libstatd.sym'}", flags_from="LDFLAGS")
    cc("-shared", "-o", extension, *compile_folders(HERE, ["native"], scratch), *proto, library, "-lm",
       "-Wl,--gc-sections,-z,now,-rpath,$ORIGIN", flags_from="LDFLAGS")
    return {f"statd/{path.name}": path for path in (library, extension)}


def record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    stem = f"statd-{version()}"
    with tempfile.TemporaryDirectory() as scratch:
        contents = {name: path.read_bytes() for name, path in (package_files() | binaries(Path(scratch))).items()}
    contents[f"{stem}.dist-info/METADATA"] = metadata()
    contents[f"{stem}.dist-info/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: statd\nRoot-Is-Purelib: false\nTag: {TAG}\n".encode())
    record = f"{stem}.dist-info/RECORD"
    contents[record] = ("".join(record_line(*item) for item in contents.items()) + f"{record},,\n").encode()

    with zipfile.ZipFile(Path(wheel_directory, f"{stem}-{TAG}.whl"), "w") as wheel:
        for name, content in contents.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return f"{stem}-{TAG}.whl"


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    stem = f"statd-{version()}"
    paths = {name: HERE / name for name in ("pyproject.toml", "backend.py")}
    paths |= package_files() | files(HERE, ["native"], ".c", ".h")
    for name, path in files(ROOT, [*LIBRARY_FOLDERS, "client/include"], ".c", ".h", ".sym").items():
        paths[f"{BUNDLED}/{name}"] = path
    contents = {"PKG-INFO": metadata()} | {name: path.read_bytes() for name, path in paths.items()}

    with tarfile.open(Path(sdist_directory, f"{stem}.tar.gz"), "w:gz", format=tarfile.PAX_FORMAT) as sdist:
        for name, content in contents.items():
            entry = tarfile.TarInfo(f"{stem}/{name}")
            entry.size = len(content)
            entry.mtime = int((HERE / "pyproject.toml").stat().st_mtime)
            sdist.addfile(entry, io.BytesIO(content))
    return f"{stem}.tar.gz"
