"""MPI jobs, libfabric and OpenSSL, and the timeline. Probes that attach by file go on copies."""

import hashlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from harness import LIBRARIES
from harness.build import build
from harness.tracer import OWN_PID_NAMESPACE, Report, report, run

# These programs listen on every interface, so they get a network that has only loopback.
LOOPBACK_ONLY = ["unshare", "--net", "sh", "-c", 'busybox ip link set lo up && exec "$@"', "sh"]
STEPS = {rank: 10 * (rank + 1) for rank in range(4)}


def timeline(path):
    """Track names by uuid, and (time, track, type, name) in time order, as protoc reads them."""
    with open(path, "rb") as trace:
        text = subprocess.check_output(["protoc", "--decode=Trace", "perfetto.proto"], stdin=trace,
                                       cwd=Path(__file__).parent, text=True)
    assert not re.search(r"^ *\d+[: ]", text, re.M), "a field that the schema lacks"
    tracks, events = {}, []
    for packet in text.split("packet {")[1:]:
        fields = dict(re.findall(r'(\w+): "?([^"\n]*)', packet))
        if "uuid" in fields:
            tracks[fields["uuid"]] = fields.get("thread_name") or fields["process_name"]
        else:
            assert fields["track_uuid"] in tracks
            events.append((int(fields["timestamp"]), fields["track_uuid"], fields["type"],
                           fields.get("name")))
    return tracks, sorted(events)


def checksum(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def test_mpich_job_by_rank_with_a_timeline(tmp_path):
    program = build("ranks.c", "-DUSE_MPI", compiler="mpicc.mpich")
    before = checksum(program)
    result = run("func", "ranks:rank_*", "--by", "rank", "-o", tmp_path / "run.pftrace", "-o",
                 tmp_path / "run.json", "--", "mpirun.mpich", "-n", 4, program, under=LOOPBACK_ONLY)
    assert result.returncode == 0 and checksum(program) == before, result.stderr
    counts = Report(json.loads((tmp_path / "run.json").read_text())).counts("name", "rank")
    assert counts == {(name, rank): times * steps for rank, steps in STEPS.items()
                      for name, times in [("rank_step", 1), ("rank_kernel", 2)]}

    tracks, events = timeline(tmp_path / "run.pftrace")
    assert sorted(tracks.values()) == sorted(f"rank {rank}: ranks" for rank in [*STEPS] * 2)
    for rank, steps in STEPS.items():
        assert [event[2:] for event in events if tracks[event[1]].startswith(f"rank {rank}")] == \
            steps * [("BEGIN", "rank_step"), *2 * [("BEGIN", "rank_kernel"), ("END", None)],
                     ("END", None)]


def test_open_mpi_ranks_win_over_slurms():
    result = report("func", "ranks:rank_step", "--by", "rank", "--", "mpirun.openmpi",
                    "--allow-run-as-root", "--oversubscribe", "-n", 4, build("ranks.c"),
                    under=LOOPBACK_ONLY, env={**os.environ, "SLURM_PROCID": "0"})
    assert result.counts("rank") == STEPS


SLURM_CONF = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/pgid
SlurmdParameters=config_overrides
StateSaveLocation={0}
SlurmdSpoolDir={0}
SlurmctldPidFile={0}/controller.pid
SlurmdPidFile={0}/node.pid
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=localhost Default=YES
"""
# Its daemons end with their PID namespace. It resolves no name without a second local address.
SLURM_JOB = """busybox ip addr add 127.0.0.2/8 dev lo; hostname localhost
/usr/sbin/slurmctld; /usr/sbin/slurmd
for i in $(seq 200); do sinfo | grep -q idle && break; sleep 0.1; done
timeout 30 srun -n 4 "$0" """


def test_slurm_job_by_rank(tmp_path):
    (tmp_path / "slurm.conf").write_text(SLURM_CONF.format(tmp_path))
    result = report("func", "ranks:rank_step", "--by", "rank", "--", *OWN_PID_NAMESPACE, "--uts",
                    "sh", "-c", SLURM_JOB, build("ranks.c"), under=LOOPBACK_ONLY,
                    env={**os.environ, "SLURM_CONF": str(tmp_path / "slurm.conf")})
    assert result.counts("rank") == STEPS


def test_rank_works_in_where():
    result = report("func", "ranks:rank_step", "--by", "rank", "--where", "rank % 2", "--", "sh",
                    "-c", 'for i in 0 1 2 3; do SLURM_PROCID=$i "$0"; done', build("ranks.c"))
    assert result.counts("rank") == {1: 20, 3: 40}


def test_usdt_hits_are_instants(tmp_path):
    run("usdt", "app:tick", "-o", tmp_path / "a.pftrace", "--", build("probes.c"), "count", 30)
    assert [event[2:] for event in timeline(tmp_path / "a.pftrace")[1]] == \
        30 * [("INSTANT", "app:tick")]


def test_libfabric_pingpong(tmp_path):
    copy = shutil.copy(LIBRARIES / "libfabric.so.1", tmp_path)
    pingpong = "fi_pingpong -p tcp -e msg -I 50 -S 64"
    script = f"{pingpong} & for i in $(seq 99); do {pingpong} 127.0.0.1 && break; sleep .1; done"
    result = report("func", f"{copy}:fi_*", "--", "sh", "-c", script, under=LOOPBACK_ONLY,
                    env={**os.environ, "LD_LIBRARY_PATH": str(tmp_path)})
    assert result.counts()["fi_fabric"] == 2 and result.counts()["fi_getinfo"] >= 2
    assert checksum(copy) == checksum(LIBRARIES / "libfabric.so.1")


def test_openssl_with_all_its_digest_functions_probed(tmp_path):
    copy = shutil.copy(LIBRARIES / "libcrypto.so.3", tmp_path)
    (tmp_path / "data").write_bytes(bytes(1000000))
    result = run("func", f"{copy}:EVP_Digest*", f"{copy}:SHA256*", "--hist", "arg2", "-o",
                 tmp_path / "a.json", "--", "/usr/bin/openssl", "sha256", tmp_path / "data",
                 env={**os.environ, "LD_LIBRARY_PATH": str(tmp_path)})
    assert checksum(tmp_path / "data") in result.stdout
    rows = {row["name"]: row for row in json.loads((tmp_path / "a.json").read_text())["rows"]}
    assert {rows[name]["value"]["sum"] for name in ("EVP_DigestUpdate", "SHA256_Update")} == {10**6}
