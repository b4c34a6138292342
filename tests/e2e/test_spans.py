"""--until and --match time from one probe to another."""

import pytest

from harness.build import build
from harness.postgres import Postgres
from harness.tracer import follows, names, run

SLOW_NS = 3_000_000
PROBES = {"usdt": ("shop:begin", "end"), "func": ("spans:begin_request", "spans:end_request")}
each_command = pytest.mark.parametrize("command", PROBES)


@pytest.fixture
def spans(start, trace):
    def traced(command, mode, count, *options, until=None):
        target = start(build("spans.c"), mode, count)
        first, second = PROBES[command]
        tracer = trace(command, "-p", target.pid, first, "--until", until or second, *options)
        target.finish()
        return target, tracer.wait()
    return traced


@pytest.mark.kernel
@each_command
def test_a_span_has_the_strings_of_its_start_and_unended_ones_are_counted(spans, command):
    _, result = spans(command, "in-turn", 5, "--by", "str(arg1), after(str(arg1))", "--stack")
    assert result.counts("str(arg1)", "after(str(arg1))") == \
        {("fast", "overwritten"): 5, ("slow", "overwritten"): 5}
    slow, = (row for row in result.rows if row["keys"]["str(arg1)"] == "slow")
    assert slow["value"]["min"] >= SLOW_NS and follows(["in_turn", "main"], names(slow))
    assert result.health["unended"] == 5 and "5 spans are left out" in result.notes


@each_command
def test_spans_that_another_thread_ends_belong_to_the_first(spans, command):
    target, result = spans(command, "handed-over", 50, "--match", "arg0", "--end-match", "arg1",
                           "--by", "tid, arg0")
    assert result.counts("tid", "arg0") == {(target.pid, i): 1 for i in range(50)}
    durations = {row["keys"]["arg0"]: row["value"]["sum"] for row in result.rows}
    assert all(durations[i] > durations[i + 1] for i in range(49))
    assert not result.health.get("unended")


def test_the_end_of_a_dropped_start_is_not_given_to_an_earlier_one(spans):
    _, result = spans("usdt", "in-turn", 5, "--where", "arg0 % 3 != 1", "--by", "str(arg1)")
    assert result.counts("str(arg1)") == {"slow": 5} and result.health["unended"] == 5


@each_command
def test_a_probe_until_itself_gives_the_gaps(spans, command):
    _, result = spans(command, "in-turn", 4, "--by", "str(arg1)", until=PROBES[command][0])
    assert result.counts("str(arg1)") == {"failed": 4, "fast": 4, "slow": 3}


def test_starts_past_the_tables_size_are_counted_and_leave_room(spans):
    _, result = spans("usdt", "abandoned", 50000, "--match", "arg0", "--end-match", "arg1")
    assert result.count() == 1 and result.health["unended"] == 50000


def test_a_match_that_never_holds_is_said_first(spans):
    _, result = spans("usdt", "handed-over", 3)
    assert not result.rows and "3 spans started and none ended" in result.notes


def test_postgresql_latency_by_query(start, trace, open_dir):
    server = Postgres(start, open_dir)
    tracer = trace("usdt", "-p", server.pid, "-f", "postgresql:query__start", "--until",
                   "query__done", "--by", "str(arg0)")
    for _ in range(3):
        server.psql("select 1", "select 1 / 0", "select pg_sleep(0.02)")
    server.server.process.terminate()
    result = tracer.wait()
    assert result.counts("str(arg0)") == {"select 1": 3, "select pg_sleep(0.02)": 3}
    assert all(row["value"]["min"] >= 20e6 for row in result.rows if "sleep" in str(row["keys"]))
    assert result.health["unended"] == 3


@pytest.mark.parametrize("arguments, words", [
    ("usdt a:b --match arg0", "name the second with --until"),
    ("usdt a:b --until c --match rank", "does not know probe, container or rank"),
    ("usdt a:b --until c --match comm --end-match arg0", "only one is a string"),
    ("usdt a:b --until c --match arg0,arg1 --end-match arg0", "give each as many"),
    ("usdt a:b --hist duration", "usdt has no duration"),
    ("func f --until g --by retval", "a span has no retval"),
    ("func f --until g --count", "give one of them"),
    ("func kernel:vfs_read --until g", "cannot be mixed"),
    ("tracepoint sched_waking --until sched_switch --match args.p", "has no argument 'p'"),
])
def test_mistakes_are_refused(arguments, words):
    result = run(*arguments.split(), "--", "true")
    assert result.returncode == 2 and words in result.stderr
