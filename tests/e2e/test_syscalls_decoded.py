"""Decoded system calls, `file` and `peer`, against what a workload knows that it did."""

import json
import re
import socket
import time

import pytest

from harness.agent import launcher
from harness.build import build
from harness.tracer import follows, names, report, run, skip_if_preempted

ROUNDS = 40


@pytest.fixture
def watch(start, trace, tmp_path):
    """Runs a mode of touches.c under some tracers. Returns them, and the numbers that it prints."""
    def watch(mode, amount, *commands, **options):
        target = start(build("touches.c"), mode, amount, cwd=tmp_path)
        tracers = [trace(command[0], "-p", target.pid, "-f", *command[1:], **options)
                   for command in commands]
        return *tracers, [int(word) for word in target.finish().split()]
    return watch


def moved(result, key):
    """Calls and bytes, by name and key."""
    types = [each["name"] for each in result["sample_types"]]
    skip_if_preempted(result)
    assert result.health["lost"] == 0 and result["sample_types"][-1]["unit"] == "bytes"
    return {(row["name"], row["keys"][key]): (row["count"], row["samples"][types.index("bytes")])
            for row in result.rows}


def texts(tracer):
    return [re.sub(r"0x[0-9a-f]{8,}", "ADDRESS", line["text"]) for line in tracer.lines()]


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


@pytest.mark.kernel
def test_files_stay_right_when_descriptors_are_reused_and_processes_are_brief(watch, tmp_path):
    tracer, _ = watch("reuse", ROUNDS, ["syscalls", "--by", "file", "--where",
                                        f'glob(file, "{tmp_path}/*[a-t]")'])
    result = tracer.wait()
    expected = {(name, f"{tmp_path}/{file}"): (ROUNDS, ROUNDS * size * (name == "write"))
                for name in ("openat", "write", "close")
                for file, size in [("first", 3), ("below/second", 5), ("below/brief", 7)]}
    assert moved(result, "file") == expected
    times = [row["value"]["sum"] for row in result.rows]
    assert times == sorted(times, reverse=True) and times[-1] > 0


def test_bytes_are_shown_and_survive_a_recording(watch, tmp_path):
    path = tmp_path / "files.tracer"
    tracer, _ = watch("reuse", ROUNDS, ["syscalls", "write", "close", "--by", "file", "--stack",
                                        "-o", path])
    tracer.text()
    assert moved(report("report", path), "file")["write", f"{tmp_path}/first"] == (40, 120)
    assert re.search(r"^  bytes 280 B$", run("report", path).stdout, re.M)
    table = run("syscalls", "--by", "file", "--rows", 99, "--", "head", "-c", 1234, "/dev/zero")
    assert re.search(r" bytes +name +file", table.stdout)
    assert re.search(r" 1\.21 KiB +read +/dev/zero", table.stdout)
    assert "calls that have a file" in table.stderr and " brk" not in table.stdout
    assert "no system call that has a peer" in report("syscalls", "--by", "peer", "--",
                                                      "true").notes


@pytest.mark.kernel
def test_peers_of_streams_and_datagrams(watch):
    counted, listed, ports = watch("sockets", int(has_ipv6()),
                                   ["syscalls", "--by", "peer"], ["syscalls", "--each"])
    server, client, receiver, sender = (f"127.0.0.1:{port}" for port in ports[:4])
    expected = {("sendto", receiver): (1, 3), ("sendmsg", receiver): (1, 4),
                ("sendmmsg", receiver): (1, 10), ("recvfrom", sender): (1, 3),
                ("recvmsg", sender): (1, 4), ("connect", "app.sock"): (1, 0),
                ("accept4", "app.sock"): (1, 0), ("write", "app.sock"): (2, 6),
                ("read", "app.sock"): (2, 6), ("close", "app.sock"): (2, 0)}
    for there, here in [(server, client), [f"[::1]:{port}" for port in ports[6:]]][:1 + has_ipv6()]:
        expected |= {("connect", there): (1, 0), ("write", there): (1, 4), ("read", there): (1, 2),
                     ("accept4", here): (1, 0), ("write", here): (1, 2), ("read", here): (1, 4),
                     ("close", there): (1, 0), ("close", here): (1, 0)}
    assert moved(counted.wait(), "peer") == expected
    assert not {
        "socket(AF_INET, SOCK_STREAM, IPPROTO_IP) = 3",
        f"accept4(3<TCP:[{server}]>, {{AF_INET, {client}}}, [112 => 16], SOCK_CLOEXEC) = 5",
        f'write(4<TCP:[{client}->{server}]>, "ping", 4) = 4',
        f'read(5<TCP:[{server}->{client}]>, "ping", 16) = 4',
        f'sendto(4<UDP:[{sender}]>, "dat", 3, 0, {{AF_INET, {receiver}}}, 16) = 3',
        f"recvmsg(3<UDP:[{receiver}]>, {{msg_name={{AF_INET, {sender}}}, msg_iov=[{{iov_base="
        '"data", iov_len=5}], msg_iovlen=1, msg_controllen=0, msg_flags=0}, 0) = 4',
        'write(6<UNIX:[->app.sock]>, "ping", 4) = 4',
    } - set(texts(listed))


@pytest.mark.kernel
def test_outputs_are_read_at_the_return_and_only_as_far_as_they_are_filled(watch):
    reads, functions, _ = watch(
        "messages", 0,
        ["syscalls", "read", "write", "--where", "arg0 > 2", "--by", "str(arg1, 6), *(u32*)arg1"],
        ["func", "touches:fetch", "--by", "str(arg1, 6), after(str(arg1, 6))"])
    first, second = (int.from_bytes(text, "little") for text in (b"firs", b"seco"))
    counts = reads.wait().counts("name", "str(arg1, 6)", "*(u32*)arg1")
    assert {key[1:] for key in counts if key[0] == "read"} == {
        ("first!", first), ("second", second), ("3rd", None), (None, None)}
    assert {key[1] for key in counts if key[0] == "write"} == {"first!", "second", "3rd"}
    assert functions.wait().counts("str(arg1, 6)", "after(str(arg1, 6))") == {
        ("stale", "first!"): 1, ("first!", "second"): 1, ("second", "3rdond"): 1,
        ("3rdond", "3rdond"): 1}


@pytest.mark.kernel
def test_all_parts_of_the_program_at_once(watch, tmp_path):
    """A verifier checks only the parts that a query uses."""
    tracer, _ = watch("reuse", 1, ["syscalls", "write", "--each", "--where", 'glob(file, "*d")',
                                   "--by", 'peer, str(arg1, 2), uaddr("round_number")'])
    [line] = tracer.lines()
    assert line["text"] == f'write(3<{tmp_path}/below/second>, "01234", 5) = 5'
    peer, start, address = line["keys"].values()
    assert (peer, start) == ("", "01...") and int(address) % 4 == 0 < int(address)


def test_the_address_that_accept_fills_is_read_at_the_return(watch):
    port = "*(u8*)(arg1 + 2) * 256 + *(u8*)(arg1 + 3)"
    tracer, ports = watch("sockets", 0, ["syscalls", "accept4", "--by", port, "--where",
                                         "*(u16*)arg1 == 2"])
    assert tracer.wait().counts(port) == {ports[1]: 1}


@pytest.mark.kernel
def test_odd_and_untouched_names_are_found_and_stay_text(watch, tmp_path):
    listed, counted, _ = watch("odd-names", 0, ["syscalls", "--each"],
                               ["syscalls", "openat", "execve", "--by", "file"])
    lines, odd = texts(listed), r'a\"b\n\33[2J%s\377é'
    assert not {
        'openat(AT_FDCWD, "/no/such/untouched", O_RDONLY) = -1 ENOENT (No such file or directory)',
        "openat(AT_FDCWD, 0x8, O_RDONLY) = -1 EFAULT (Bad address)",
        f'openat(AT_FDCWD, "{odd % ">"}", O_WRONLY|O_CREAT|O_APPEND, 0600) = 3',
        f'write(3<{tmp_path}/' + odd % r"\76" + '>, "0", 1) = 1',
        f'write(3<{tmp_path}/gone>(deleted), "cold", 4) = 4',
        'write(3</memfd:text>(deleted), "true\\0", 5) = 5',
        'execve("/bin/true", ["true", "two words"], ADDRESS) = 0',
        "write(3<..." + ("/" + "d" * 200) * 5 + '/leaf>, "01", 2) = 2',
    } - set(lines)
    assert all(line.isprintable() for line in lines)
    assert {"/no/such/untouched", "/bin/true", None} <= set(counted.wait().counts("file"))


def test_each_line_has_the_time_of_day_the_call_and_its_stack(watch, tmp_path):
    began = time.time()
    shown, listed, _ = watch(
        "reuse", 1, ["syscalls", "write", "--each", "--string-size", 4, "--by", "retval"],
        ["syscalls", "write", "--each", "--stack", "--format", "json"], as_json=False)
    lines = re.findall(r"^(\d\d:\d\d:\d\d)\.\d{6}  touches +\d+ +[\d.]+ [num]?s  (.*)$",
                       shown.text(), re.M)
    assert [text for _, text in lines] == [
        f'write(3<{tmp_path}/first>, "012", 3) = 3 retval=3',
        f'write(3<{tmp_path}/below/second>, "0123"..., 5) = 5 retval=5',
        f'write(3<{tmp_path}/below/brief>, "0123"..., 7) = 7 retval=7']
    assert lines[0][0] in {time.strftime("%T", time.localtime(second))
                           for second in range(int(began), int(time.time()) + 1)}
    event = json.loads(listed.text().splitlines()[1])
    assert event["text"] == f'write(3<{tmp_path}/below/second>, "01234", 5) = 5'
    assert event["args"][::2][:2] == [3, 5] and follows(["reuse", "main"], names(event))


@pytest.mark.kernel
def test_uaddr_finds_globals_of_the_program_and_of_a_library(watch):
    keys = ['*(int*)uaddr("round_number")', '*(int*)uaddr("optopt")']
    *tracers, _ = watch("globals", 3, *([*command, "--by", ",".join(keys)] for command in [
        ["syscalls", "umask"], ["usdt", "touches:step"], ["func", "touches:step"]]))
    for tracer in tracers:
        assert tracer.wait().counts(*keys) == {(1, 10): 1, (2, 20): 1, (3, 30): 1}


@pytest.mark.parametrize("flags", [["-pie"], ["-no-pie"]], ids=" ".join)
def test_uaddr_serves_a_command_from_its_start_and_says_what_it_lacks(flags):
    key = '*(int*)uaddr("round_number")'
    result = run("syscalls", "umask", "--by", f'{key}, uaddr("own_number"), uaddr("nowhere")',
                 "--format", "json", "--", build("touches.c", *flags), "globals", 2)
    found = json.loads(result.stdout.removeprefix("ready\n"))
    assert sorted(list(row["keys"].values()) for row in found["rows"]) == [
        [1, None, None], [2, None, None]]
    notes = "\n".join(found["health"]["notes"])
    assert re.search(r'"own_number"\) is null: it is thread-local', notes)
    assert re.search(r'"nowhere"\) is null: no file', notes)


@pytest.mark.parametrize("key", ["file", "peer", "after(str(arg1))"])
def test_the_agent_exports_strings_only_where_a_job_opts_in(tmp_path, key):
    def check(**job):
        (tmp_path / "agent.json").write_text(json.dumps(
            {"jobs": [{"name": "io", "type": "syscalls", **job}]}))
        return run("agent", "--check", "--config", tmp_path / "agent.json")

    refused = check(by=key)
    assert refused.returncode == 2 and '"export_strings": true' in refused.stderr
    assert check(by=key, export_strings=True).returncode == 0
    assert check(by=f'glob({key}, "a*")', where=f'{key} != ""').returncode == 0


def test_a_job_has_files_and_globals_as_labels(cleanup, cgroup, start, tmp_path):
    target = start(build("touches.c"), "reuse", 5, cwd=tmp_path, preexec_fn=cgroup.enter)
    job = {"type": "syscalls", "calls": "write", "select": {"name": "touches"}}
    agent = launcher(cleanup, cgroup, tmp_path / "agent.json")({"profile": False, "jobs": [
        {**job, "name": "open", "by": "file", "export_strings": True},
        {**job, "name": "closed", "by": {"below": 'glob(file, "*/below/*")',
                                         "round": '*(int*)uaddr("round_number")'}}]})
    target.finish()
    for name in "open", "closed":
        agent.await_total(15, f"tracer_{name}_events_total")
    metrics = agent.metrics()
    assert metrics.by("tracer_open_events_total", "file") == {
        f"{tmp_path}/{name}": 5 for name in ("first", "below/second", "below/brief")}
    assert metrics.total("tracer_closed_events_total", below="1", round="0") == 10
    assert str(tmp_path) not in agent.get("/report?format=json&job=closed")[1].decode()
