"""Containers under podman and crun, on a host of their own: a PID and a mount namespace that end
with the test. Podman leaves cgroups alone, so each container stays in the one that a test gives it.
"""

import json
import re
import shutil
import subprocess
from pathlib import Path

from harness import TIMEOUT, TOP, TRACER
from harness.process import Target
from harness.tracer import OWN_PID_NAMESPACE

# crun refuses a machine that has both versions of cgroups.
HOST = """mount -t cgroup2 none /sys/fs/cgroup
mkdir -p /var/lib/containers
for folder in /run /dev/shm /var/lib/containers; do mount -t tmpfs none $folder; done
echo ready; read line"""


def copy_with_libraries(program, root):
    libraries = subprocess.run(["ldd", program], text=True, stdout=subprocess.PIPE).stdout
    for path in [str(program), *re.findall(r"/\S+", libraries)]:
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path[1:])


class Podman:
    def __init__(self, folder):
        self.folder = folder
        self.host = Target(*OWN_PID_NAMESPACE, "sh", "-ec", HOST)
        spaces = f"/proc/{self.host.pid}/ns"
        self.enter = ["nsenter", f"--mount={spaces}/mnt", f"--pid={spaces}/pid_for_children"]
        self.command = [*self.enter, "podman", "--root", folder / "storage", "--runtime", "crun",
                        "--cgroup-manager", "cgroupfs", "--events-backend", "none"]
        self.archive = folder / "image.tar"
        subprocess.run([TOP / "tools/make-image.sh", TRACER, self.archive], check=True,
                       stdout=subprocess.DEVNULL)
        self.image = self("load", "-q", "-i", self.archive).split()[-1]

    def __call__(self, *arguments):
        return subprocess.run([*self.command, *arguments], check=True, text=True, timeout=TIMEOUT,
                              stdout=subprocess.PIPE).stdout

    def run(self, *options):
        """The start of a command. The container has no capability unless options add one."""
        return [*self.command, "run", "--rm", "--cgroups", "disabled", "--network", "host",
                "--ulimit", "nofile=4096:4096", "--ulimit", "nproc=4096:4096", "--http-proxy=false",
                "--cap-drop", "all", "--security-opt", "no-new-privileges", *options]

    def tracer(self, capabilities, *options):
        """Our image, read-only. Podman's seccomp profile ties bpf and perf_event_open to SYS_ADMIN;
        without that they are tied to BPF and PERFMON, as in Docker's and containerd's profiles."""
        if "SYS_ADMIN" not in capabilities:
            profile = json.loads(Path("/usr/share/containers/seccomp.json").read_text())
            ties = {"bpf": "CAP_BPF", "perf_event_open": "CAP_PERFMON"}
            for rule in profile["syscalls"]:
                rule["names"] = [name for name in rule["names"] if name not in ties]
            profile["syscalls"] += [
                {"names": [name], "action": "SCMP_ACT_ALLOW", "includes": {"caps": [capability]}}
                for name, capability in ties.items()]
            (self.folder / "seccomp.json").write_text(json.dumps(profile))
            options = ["--security-opt", f"seccomp={self.folder}/seccomp.json", *options]
        return self.run("--read-only", "--cap-add", ",".join(capabilities), *options, self.image)

    def end_containers(self):
        self("rm", "--all", "--force", "--depend", "--time", "0")

    def close(self):
        self.host.finish()
