"""Programs that Debian lacks, from conda-forge."""

import os
import shutil
import subprocess

import pytest

from harness import BUILT


def program(package, name, folder=None, alone=False):
    """alone leaves out what the package depends on."""
    prefix = BUILT / "conda" / (folder or name)
    if not (prefix / "bin" / name).exists():
        if not shutil.which("micromamba"):
            # In CI, a skip would hide that a whole runtime is no longer tested.
            give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            give_up(f"{package} comes from conda-forge, and micromamba is not installed")
        subprocess.run(["micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge",
                        *["--no-deps"] * alone, package], check=True)
    return prefix / "bin" / name
