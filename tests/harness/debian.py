"""Programs from the next release of Debian. They are unpacked under build/, never installed."""

import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BUILT, IN_VM, LIBRARIES, LOADER

SUITE = "trixie"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def download(packages, folder, with_dependencies):
    """apt gets lists of its own, so that the machine's stay as they are."""
    mirrors = subprocess.check_output(
        ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"], text=True).split()
    if not mirrors:
        pytest.skip(f"{packages[0]} comes from Debian {SUITE}, and apt knows no mirror of Debian")
    (folder / "sources.list").write_text(f"deb [signed-by={KEYRING}] {mirrors[0]} {SUITE} main\n")
    (folder / "lists/partial").mkdir(parents=True)
    apt = ["apt-get", "-qq", f"-oDir::Etc::SourceList={folder}/sources.list",
           "-oDir::Etc::SourceParts=-", f"-oDir::State::Lists={folder}/lists",
           f"-oDir::Cache={folder}/lists", "-oAPT::Sandbox::User=root"]
    subprocess.run([*apt, "update"], check=True)
    if with_dependencies:
        subprocess.run([*apt, "-oDir::State::Status=/dev/null", f"-oDir::Cache::Archives={folder}",
                        "install", "--download-only", "--no-install-recommends", *packages],
                       check=True)
    else:
        subprocess.run([*apt, "download", *packages], check=True, cwd=folder)
    return sorted(folder.glob("*.deb"))


def unpacked(name, packages, with_dependencies=False):
    """The folder that holds the files of those packages, and of the C library that they need."""
    root = BUILT / "debian" / name
    if not root.exists():
        if IN_VM:
            pytest.skip(f"{name} comes from Debian {SUITE}, and a guest has no network")
        root.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=root.parent) as folder:
            for package in download([*packages, "libc6"], Path(folder), with_dependencies):
                subprocess.run(["dpkg-deb", "-x", package, f"{folder}/root"], check=True)
            Path(folder, "root").rename(root)
    return root


def command(root, program):
    """The words that start a program in such a folder with its own C library."""
    libraries = root / LIBRARIES.relative_to("/")
    return [libraries / LOADER.name, "--library-path", libraries, root / program]
