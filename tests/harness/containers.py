"""Containers under crun, on a host of their own: a PID and a mount namespace that end with it."""

import itertools
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import DEBIAN_ARCH, LOADER, TIMEOUT, TOP, TRACER
from harness.process import Target
from harness.tracer import OWN_PID_NAMESPACE

# crun refuses a machine that has both versions of cgroups.
HOST = """[ -e /sys/fs/cgroup/cgroup.controllers ] || mount -t cgroup2 none /sys/fs/cgroup
mkdir -p /var/lib/containers
for folder in /run /dev/shm /var/lib/containers; do mount -t tmpfs none $folder; done
echo ready; read line"""
MOUNTS = [("/proc", "proc", []), ("/dev", "tmpfs", []), ("/dev/shm", "tmpfs", ["mode=1777"]),
          ("/sys", "sysfs", ["ro"])]


def copy_with_libraries(program, root):
    libraries = subprocess.run(["ldd", program], text=True, stdout=subprocess.PIPE).stdout
    for path in [str(program), *re.findall(r"/\S+", libraries)]:
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path[1:])


def name_of(cgroup):
    return f"/{cgroup.relative_to(next(each for each in cgroup.parents if each.is_mount()))}"


def seccomp_for(capabilities):
    """Podman's default profile. It ties bpf and perf_event_open to SYS_ADMIN alone; we also tie
    them to BPF and PERFMON, as Docker's and containerd's do."""
    rules = json.loads(Path("/usr/share/containers/seccomp.json").read_text())["syscalls"] + [
        {"names": [name], "action": "SCMP_ACT_ALLOW", "includes": {"caps": [capability]}}
        for name, capability in [("bpf", "CAP_BPF"), ("perf_event_open", "CAP_PERFMON")]]
    return {"defaultAction": "SCMP_ACT_ERRNO", "defaultErrnoRet": 38, "syscalls": [
        {"names": rule["names"], "action": rule["action"], "args": rule.get("args") or []}
        for rule in rules if rule["action"] == "SCMP_ACT_ALLOW" and
        DEBIAN_ARCH in rule["includes"].get("arches", [DEBIAN_ARCH]) and
        set(rule["includes"].get("caps", [])) <= set(capabilities) and
        not set(rule.get("excludes", {}).get("caps", [])) & set(capabilities)]}


def process_spec(arguments, user, granted):
    return {"args": [str(word) for word in arguments], "cwd": "/tmp",
            "user": {"uid": user, "gid": user}, "noNewPrivileges": True,
            "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), granted)}


def confined(folder, capabilities, *arguments):
    """The command that runs a program under crun with just those capabilities and their seccomp
    profile. It keeps our files and our PID namespace."""
    bundle = Path(tempfile.mkdtemp(dir=folder))
    (bundle / "root").mkdir()
    granted = [f"CAP_{each}" for each in capabilities]
    (bundle / "config.json").write_text(json.dumps({
        "ociVersion": "1.0.0", "root": {"path": "root"},
        "process": process_spec(arguments, 0, granted),
        "mounts": [{"destination": str(path), "source": str(path), "options": ["rbind"]}
                   for path in ("/usr", "/lib", LOADER.parent, "/proc", "/sys", "/tmp", TRACER)] +
        [{"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}],
        "linux": {"namespaces": [{"type": "mount"}], "seccomp": seccomp_for(granted)}}))
    return ["unshare", "--mount", "sh", "-c",
            'mount -t cgroup2 none /sys/fs/cgroup 2>&-; exec "$@"',
            "sh", "crun", "--root", bundle / "state", "--cgroup-manager", "disabled", "run",
            "--bundle", bundle, "confined"]


class Host:
    """It has loaded our image, with podman."""

    def __init__(self, folder):
        self.folder, self.numbers = folder, itertools.count()
        self.holder = Target(*OWN_PID_NAMESPACE, "sh", "-ec", HOST)
        spaces = f"/proc/{self.holder.pid}/ns"
        self.enter = ["nsenter", f"--mount={spaces}/mnt", f"--pid={spaces}/pid_for_children"]
        self.podman = ["podman", "--root", folder / "storage", "--runtime", "crun",
                       "--cgroup-manager", "cgroupfs", "--events-backend", "none"]
        self.archive = folder / "image.tar"
        self(TOP / "tools/make-image.sh", TRACER, self.archive)
        self.image = self(*self.podman, "load", "-q", "-i", self.archive).split()[-1]
        self.image_root = self(*self.podman, "image", "mount", self.image).strip()

    def __call__(self, *command):
        return subprocess.run([*self.enter, *command], check=True, text=True, timeout=TIMEOUT,
                              stdout=subprocess.PIPE).stdout

    def container(self, name, image, *arguments, cgroup, user=0, capabilities=(), pids="own",
                  binds=None, is_read_only=False):
        """The command that runs it, on an overlay of the image's folder. pids is "own", "host" or
        another container's name."""
        bundle = self.folder / f"bundle-{next(self.numbers)}"
        for part in ("root", "upper", "work"):
            (bundle / part).mkdir(parents=True)
        self("mount", "-t", "overlay", "none", bundle / "root", "-o",
             f"lowerdir={image},upperdir={bundle}/upper,workdir={bundle}/work")
        spaces = [{"type": kind} for kind in ("mount", "ipc", "uts", "cgroup")]
        if pids == "own":
            spaces.append({"type": "pid"})
        elif pids != "host":
            pid = json.loads(self("crun", "state", pids))["pid"]
            spaces.append({"type": "pid", "path": f"/proc/{pid}/ns/pid"})
        granted = [f"CAP_{each}" for each in capabilities]
        (bundle / "config.json").write_text(json.dumps({
            "ociVersion": "1.0.0", "root": {"path": "root", "readonly": is_read_only},
            "process": process_spec(arguments, user, granted),
            "mounts": [*({"destination": path, "type": kind, "source": kind, "options": options}
                         for path, kind, options in MOUNTS),
                       *({"destination": str(path), "source": str(source), "options": ["rbind"]}
                         for path, source in (binds or {}).items())],
            "linux": {"namespaces": spaces, "seccomp": seccomp_for(granted),
                      "cgroupsPath": name_of(cgroup.path)}}))
        return [*self.enter, "crun", "run", "--bundle", bundle, name]

    def end_containers(self):
        for name in self("crun", "list", "-q").split():
            subprocess.run([*self.enter, "crun", "delete", "--force", name])

    def close(self):
        self.holder.finish()
