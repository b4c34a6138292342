"""Programs that Debian lacks, from conda-forge."""

import shutil
import subprocess

import pytest

from harness import TOP


def program(package, name, folder=None, alone=False):
    """alone leaves out what the package depends on."""
    prefix = TOP / "build" / "conda" / (folder or name)
    if not (prefix / "bin" / name).exists():
        if not shutil.which("micromamba"):
            pytest.skip(f"{package} comes from conda-forge, and micromamba is not installed")
        subprocess.run(["micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge",
                        *["--no-deps"] * alone, package], check=True)
    return prefix / "bin" / name
