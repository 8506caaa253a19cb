"""Large downloads, kept in the user's cache folder so that only the first run is slow."""

import fcntl
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

CACHE = user_cache_path("loopctl-tests")
PIP = [sys.executable, "-m", "pip", "--quiet"]


def run(*command):
    """With the user's own environment, which knows their registries."""
    done = subprocess.run(command, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout + done.stderr


def cached(name, fill):
    """A folder that `fill` has filled to the end, once. It is made in place, as environments cannot move."""
    folder, ready = CACHE / name, CACHE / name / ".ready"
    with _lock(name):
        if not ready.exists():
            shutil.rmtree(folder, ignore_errors=True)
            fill(folder)
            ready.touch()
    return folder


@contextmanager
def _lock(name):
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def sdist(name, version):
    """The unpacked source release of a PyPI project."""

    def fill(folder):
        with tempfile.TemporaryDirectory() as scratch:
            run(*PIP, "download", "--no-deps", "--no-binary", name, "--dest", scratch, f"{name}=={version}")
            (archive,) = Path(scratch).iterdir()
            shutil.unpack_archive(archive, folder, filter="data")

    (source,) = cached(f"{name}-{version}", fill).glob("[!.]*")
    return source
