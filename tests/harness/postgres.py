"""A PostgreSQL server of our own, which listens only in its folder."""

import glob
import shutil
import subprocess
from pathlib import Path

from harness.process import wait_until

NOBODY = {"user": 65534, "group": 65534}


class Postgres:
    """It runs from a copy, so that probes which attach by file reach no other server."""

    def __init__(self, start, folder):
        self.tools = Path(sorted(glob.glob("/usr/lib/postgresql/*/bin"))[-1])
        self.folder = folder
        subprocess.run([self.tools / "initdb", "-N", "-A", "trust", "-U", "me", folder / "data"],
                       check=True, capture_output=True, cwd=folder, **NOBODY)
        self.server = start(shutil.copy(self.tools / "postgres", folder), "-D", folder / "data",
                            "-k", folder, "-c", "listen_addresses=", ready=None, cwd=folder,
                            **NOBODY)
        self.pid = self.server.pid
        wait_until(lambda: self.psql("select 0"), "the server")

    def client(self, name, *arguments):
        return subprocess.run([self.tools / name, "-h", self.folder, "-U", "me",
                               *map(str, arguments), "postgres"], capture_output=True, text=True)

    def psql(self, *queries):
        words = (word for query in queries for word in ("-c", query))
        return self.client("psql", "-X", *words).returncode == 0
