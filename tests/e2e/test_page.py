"""The HTML report, used in a real browser, and the static picture."""

import contextlib
import json
import re
import shutil
import subprocess
import time
from pathlib import Path
from urllib.parse import urlencode
from xml.etree import ElementTree

import pytest
from selenium.common.exceptions import WebDriverException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from harness.agent import get, launcher, poll
from harness.browser import chromium
from harness.build import build, line_of
from harness.made_up import sample, save, save_many_stacks, values
from harness.process import wait_until_asleep
from harness.tasks import QUEUED, stuck_shop
from harness.tracer import Report, report, run

STORED = Path(__file__).with_name("stored")
ROW_HEIGHT = 19
HOSTILE = ["</script><script>hacked = 1</script>", "<!--<script>", "<img src=x onerror='hacked=1'>",
           "a\"b'c;d&amp;\\", "\x1b[2J\u202e\uffff]]>"]
ROWS = [
    sample("main;parse@10;read@3", 20, at=0, pid=1, tid=1),
    sample("main;parse@12", 30, at=1, pid=1, tid=1),
    sample("main;parse@14", 10, at=1, pid=1, tid=2),
    sample(["main", "emit@20", {"function": "vfs_write", "kind": "kernel"}], 25, at=8, tid=2),
    sample("main;emit@21;read@3", 15, at=9, pid=7, tid=7),
]


class Page:
    def __init__(self, browser, url):
        self.browser = browser
        browser.get("about:blank")
        browser.get(url)

    def go(self, **view):
        """Follows a link to another view of the page."""
        self.browser.get(f"{self.browser.current_url.split('#')[0]}#{urlencode(view)}")

    def texts(self, selector):
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map((each) => each.innerText)",
            selector)

    def chosen_in(self, menu):
        return Select(self[f"select[name='{menu}']"]).first_selected_option.text

    def figures(self):
        return dict(self.browser.execute_script(
            "return [...document.getElementById('figures').children]"
            ".map((figure) => [...figure.children].map((part) => part.textContent))"))

    def __getitem__(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def choose(self, menu, label):
        Select(self[f"select[name='{menu}']"]).select_by_visible_text(label)

    def table(self, selector):
        return self.browser.execute_script(
            "return [...document.querySelector(arguments[0] + ' tbody').rows]"
            ".map((row) => [...row.cells].map((cell) => cell.innerText))", selector)

    def shares(self):
        """Self and total of each function."""
        return {row[3]: (row[0], row[1]) for row in self.table("#functions")}

    def point(self, selector, share, y, actions=None):
        """Moves to a share of an element's width. Offsets are from its middle."""
        size = self[selector].size
        return (actions or ActionChains(self.browser, duration=0)).move_to_element_with_offset(
            self[selector], int(size["width"] * (share - 0.5)), int(y - size["height"] / 2))

    def point_at_frame(self, share, depth):
        return self.point("#flame", share, (depth + 0.5) * ROW_HEIGHT)

    def frame_at(self, share, depth):
        self.point_at_frame(share, depth).perform()
        return self["#tooltip"].text.split("\n")[:2]

    def colour_at(self, share, depth):
        """Red, green and blue, from just below the text."""
        return self.browser.execute_script(
            "const canvas = document.getElementById('flame');"
            "return [...canvas.getContext('2d').getImageData(canvas.width * arguments[0], "
            "arguments[1], 1, 1).data]", share, depth * ROW_HEIGHT + 16)[:3]


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page of some reports. No page may log an error, or ask for another file."""
    def opened(*arguments):
        result = run("report", *arguments, "-o", tmp_path / "page.html")
        assert result.returncode == 0, result.stderr
        return Page(browser, (tmp_path / "page.html").as_uri())

    yield opened
    assert [line for line in browser.get_log("browser") if line["level"] == "SEVERE"] == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


@pytest.fixture
def page(show, tmp_path):
    return show(save(tmp_path / "a.json", ROWS))


def test_click_zooms_and_escape_goes_back(page):
    assert page.frame_at(0.5, 2) == ["parse", "60.0%, 600 ms; self 40.0%"]
    assert page.frame_at(0.7, 2) == ["emit", "40.0%, 400 ms"]
    page.point_at_frame(0.7, 2).click().perform()
    assert page.frame_at(0.6, 3)[0] == "vfs_write" and page.frame_at(0.65, 3)[0] == "read"
    page.press(Keys.ESCAPE)
    assert page.frame_at(0.1, 2)[0] == "parse" and not page["#zoom-reset"].is_displayed()


def test_search_gives_the_matched_share(page):
    plain = page.colour_at(0.1, 3)
    page.press("/", "READ")
    assert page["#matched"].text == "35.0% matched, in 1 function"
    assert page.colour_at(0.1, 3) != plain and list(page.shares()) == ["read"]
    page.press("|parse")
    assert page["#matched"].text == "75.0% matched, in 2 functions"
    page.press("(")
    assert page["#matched"].text == "0.0% matched, in 0 functions"
    page.press(Keys.ESCAPE)
    assert page["#matched"].text == "" and page.colour_at(0.1, 3) == plain


def test_callers_view_by_keyboard(page):
    page.press("c", "g", Keys.DOWN, Keys.RIGHT, Keys.ENTER)
    assert page["#detail"].text.startswith("read35.0%")
    assert page.frame_at(0.5, 2) == ["parse", "20.0%, 200 ms"]
    assert page.frame_at(0.6, 2) == ["emit", "15.0%, 150 ms"]


def test_filters_by_process_and_thread(page):
    page.choose("Process", "7 app")
    assert page.shares() == {"read": ("100.0%", "100.0%"), "main": ("0.0%", "100.0%"),
                             "emit": ("0.0%", "100.0%")}
    page.choose("Process", "all")
    page.choose("Thread", "2 app")
    assert page.frame_at(0.5, 1) == ["main", "100.0%, 350 ms"]
    page.choose("Thread", "all")
    page.choose("Split by", "Process")
    assert page.frame_at(0.9, 1) == ["7 app", "15.0%, 150 ms"]


def test_range_of_time_narrows_the_graph(page):
    page.point("#strip", 0.95, 20, page.point("#strip", 0.75, 20).click_and_hold()) \
        .release().perform()
    assert page["#range"].text == "700 ms to 1.00 s"
    assert page.frame_at(0.1, 2) == ["emit", "100.0%, 400 ms"] and "parse" not in page.shares()
    page.press(Keys.LEFT)
    assert page.shares()["vfs_write"] == ("100.0%", "100.0%")
    page["#range-clear"].click()
    assert page.shares()["parse"] == ("40.0%", "60.0%")


def test_function_table_sorts_and_shows_hot_lines(page):
    assert list(page.shares())[:3] == ["parse", "read", "vfs_write"]
    page["#functions tbody tr"].click()
    assert page.table("#lines") == [
        ["30.0%", "30.0%", "app.c:12"], ["10.0%", "10.0%", "app.c:14"],
        ["0.0%", "20.0%", "app.c:10"]]
    page["#functions th:nth-child(2) button"].click()
    assert list(page.shares()) == ["main", "parse", "emit", "read", "vfs_write"]
    page["#functions th:nth-child(4) button"].click()
    assert list(page.shares()) == ["emit", "main", "parse", "read", "vfs_write"]


def test_view_is_in_the_url_and_back_undoes_one_step(page):
    def view():
        return (page.chosen_in("Thread"), page["#range"].text.split()[0],
                page["#zoom-reset"].is_displayed(), page["#search"].get_property("value"),
                page["#matched"].text, page["#detail"].text, page.figures()["Samples"])

    views = [view()]
    for step in (lambda: page.choose("Thread", "1 app"),
                 lambda: page.point("#strip", 0.05, 20).click().perform(),
                 lambda: page.point_at_frame(0.5, 2).click().perform(),
                 lambda: page.press("/", "read")):
        step()
        views.append(view())
    assert len(set(views)) == 5 and views[-1] == (
        "1 app", "0", True, "read", "100.0% matched, in 1 function",
        "parse100.0%, 200 ms/bin/app", "20 of 100")
    page.browser.refresh()
    for expected in reversed(views[1:]):
        assert view() == expected
        page.browser.back()
    assert view() == views[0]
    page.browser.forward()
    assert view() == views[1]


def test_url_that_makes_no_sense_does_no_harm(page):
    page.go(time="x", zoom="a.b", split="nothing", per="day", side=0, refresh=1, sums="",
            function=HOSTILE[2], **{"sort.functions": "-none"})
    assert page["#chosen-name"].text == HOSTILE[2] and "in none" in page["#chosen-figures"].text
    assert page.shares()["parse"] == ("40.0%", "60.0%")


def test_search_takes_text_as_it_stands(show, tmp_path):
    loop = {"function": "eval_loop", "module": "/bin/vm", "kind": "native", "plumbing": True}
    script = {"function": "handle", "kind": "python", "file": "/srv/views.py", "line": 1}
    page = show(save(tmp_path / "a.json", [
        sample("main;[garbage collection]", 10), sample(["main", loop, script], 35),
        sample("main;operator[]", 5), sample("main;view", 50)]))
    for typed, share in {"[garbage collection]": 10, " operator[] ": 5, "[not here]": 0,
                         "views.py": 35, "srv/views": 35, "view": 50, "handle|": 0,
                         "/^[hv]/": 85, "oper.*": 5}.items():
        page.go(search=typed)
        assert page["#matched"].text.startswith(f"{share}.0% matched"), typed
    page.go(search="eval_loop")
    assert page["#matched"].text == "35.0% in a runtime's own frames, which are hidden"
    page["#search-hint button"].click()
    assert page["#matched"].text == "35.0% matched, in 1 function"
    assert page.frame_at(0.7, 2)[0] == "eval_loop"
    page.go(search="a", time="0.5-0.6", **{"key.pid": 1})
    assert page["#matched"].get_property("textContent") == "0.0% matched, in 0 functions"


def test_header_follows_the_selection_and_an_empty_one_has_a_way_out(page):
    page.go(time="0.5-1", **{"key.pid": 7})
    assert page.figures().items() >= {"Samples": "15 of 100", "Time": "150 ms of 1.00 s",
                                      "CPUs busy": "0.30", "Lost": "0 in the whole run"}.items()
    page.go(time="0-0.5", **{"key.pid": 7})
    assert page["#empty-reason"].text == "Nothing is in this selection: Process 7 app, 0 to 500 ms."
    assert not page["#flame"].is_displayed()
    page["#empty-clear"].click()
    assert page.frame_at(0.5, 0) == ["all", "100.0%, 1.00 s"] and page.chosen_in("Process") == "all"
    page.go(**{"key.pid": 99})
    assert page.chosen_in("Process") == "99" and page["#empty"].is_displayed()


def test_chosen_function_has_its_callers_and_callees_merged(page):
    page.point_at_frame(0.1, 3).click().perform()
    page["#callers"].click()
    assert page["#chosen-name"].text == "read"
    assert page.table("#called-by") == [["20.0%", "parse"], ["15.0%", "emit"]]
    assert [page.frame_at(*place) for place in [(0.5, 0), (0.9, 1)]] == [
        ["read", "35.0%, 350 ms"], ["emit", "15.0%, 150 ms"]]
    page["#called-by tbody tr:last-child"].click()
    page["#top-down"].click()
    assert page.table("#calls") == [["25.0%", "vfs_write"], ["15.0%", "read"]]
    assert page.frame_at(0.1, 1) == ["vfs_write", "25.0%, 250 ms; self 25.0%"]
    page.press(Keys.ESCAPE)
    assert not page["#chosen-section"].is_displayed() and page.frame_at(0.5, 0)[0] == "all"


def test_recursion_counts_once_among_callers_and_callees(show, tmp_path):
    page = show(save(tmp_path / "a.json", [sample("main;walk;walk;walk;leaf", 3),
                                           sample("main", 1)]))
    page.go(function="walk")
    assert page["#chosen-figures"].text == "75.0%, 30.0 ms; self 0.0%"
    assert sorted(page.table("#called-by")) == [["75.0%", "main"], ["75.0%", "walk"]]


def test_range_holds_only_the_part_of_a_wait_that_lies_in_it(show, tmp_path):
    path = tmp_path / "a.json"
    assert run("--mode", "wall", "-o", path, "--", "sleep", "1").returncode == 0
    assert run("report", path, "-o", tmp_path / "a.tracer").returncode == 0
    result = json.loads(path.read_text())
    assert all(sum(ns for _, ns in row["slice_sums"]) == row["value"]["sum"]
               for row in result["rows"])
    index = max(result["rows"], key=lambda row: row["value"]["sum"])["slices"][-1][0]
    within = {"time": f"{(index - 4) / 10}-{(index - 2) / 10}"}
    page = show(tmp_path / "a.tracer")
    page.go(**within)
    assert page.figures()["Time of all threads"].startswith("200 ms of ")
    assert "Estimated" not in page["#range"].text
    assert [row[0] for row in page.table("#idle-waits")] == ["200 ms"] and not page.table("#waits")
    # As an earlier release saved it.
    path.write_text(json.dumps({**result, "rows": [{**row, "slice_sums": []}
                                                   for row in result["rows"]]}))
    page = show(path)
    page.go(**within)
    assert page.figures()["Time of all threads"].startswith("200 ms of ")
    assert "Estimated" in page["#range"].text


CALLS = [{"name": name, "keys": {"file": "/var/lib/" + "long" * 20}, "errors": errors,
          "slices": [[0, 100], [9, 2900]], **values({1000: 3000})}
         for name, errors in [("read", {"EAGAIN": 900}), ("stat", {"EACCES": 5, "ENOENT": 2000}),
                              ("write", {"EPIPE": 30})]]


def test_errors_sort_by_number_and_say_that_they_are_of_the_whole_run(show, tmp_path):
    page = show(save(tmp_path / "a.json", CALLS, command="syscalls", hist="duration", unit="ns"))
    page.go(time="0-0.1")
    page["#rows th:nth-child(5) button"].click()
    assert [(row[0], row[2], row[3], row[4].replace("\xa0", " "))
            for row in page.table("#rows")] == [
        ("stat", "100", "1,000", "ENOENT 2,000, EACCES 5 of 3,000"),
        ("read", "100", "1,000", "EAGAIN 900 of 3,000"),
        ("write", "100", "1,000", "EPIPE 30 of 3,000")]
    assert page["#rows th:nth-child(5)"].text.split("\n") == ["Errors", "whole run"]


def test_small_window_hides_no_column_and_no_figure(browser, show, tmp_path):
    def overflowing():
        return browser.execute_script(
            "return [...document.querySelectorAll('td, th, h1, select, #detail > span')]"
            ".filter((each) => each.getBoundingClientRect().right > innerWidth)"
            ".map((each) => each.textContent)")

    deep = save(tmp_path / "a.json", [sample([f"step_{i}_" + "x" * 200 for i in range(90)], 1)])
    size = browser.get_window_size()
    browser.set_window_size(700, 700)
    try:
        calls = save(tmp_path / "b.json", CALLS, command="syscalls", hist="duration", unit="ns")
        for arguments in [calls], [calls, "--base", calls], [deep, "--base", deep], [deep]:
            page = show(*arguments)
            assert overflowing() == []
        page.press("g", Keys.DOWN * 3)
        assert page["#detail"].text.startswith("step_2_") and browser.execute_script(
            "const figures = document.querySelector('#detail > span');"
            "const { x, y, width, height } = figures.getBoundingClientRect();"
            "return document.elementFromPoint(x + width - 1, y + height / 2) === figures")
    finally:
        browser.set_window_size(size["width"], size["height"])


def test_comparison_tells_namesakes_apart_and_switches_to_totals(show, tmp_path):
    def modules(release, counts):
        return [sample([{"function": "<module>", "kind": "python", "line": 1,
                         "file": f"/srv/{release}/{package}/__init__.py"}], count, comm=package)
                for package, count in counts.items()]

    old = save(tmp_path / "old.json", modules("v1", {"cart": 400, "mail": 1600}), 2)
    new = save(tmp_path / "new.json", modules("v2", {"cart": 800, "mail": 200}))
    text = run("report", new, "--base", old).stdout
    assert re.search(r"\+300% +self +<module> \(cart/__init__.py\)", text)
    page = show(new, "--base", old)
    assert page["#title"].text.startswith("comparison with a base: ")
    assert sorted(row[2] for row in page.table("#functions")) == ["+300%", "-75.0%"]
    page.choose("Compare", "totals")
    assert [row[:3] for row in page.table("#functions")] == [
        ["16.0 s", "2.00 s", "-87.5%"], ["4.00 s", "8.00 s", "+100%"]]
    page.choose("Thread name", "cart")
    assert page.figures()["Selected"] == "4.00 s \u2192 8.00 s"
    assert len(page.table("#functions")) == 1


def test_comparison_shows_counts_as_counts_where_rows_weigh_their_time(show, tmp_path):
    def run_of(name, count):
        return save(tmp_path / name, [{"name": "read", "keys": {}, **values({1000: count})}],
                    command="syscalls", layout="table", traits=["weighs_values"], count_index=0,
                    value_index=1, sample_types=[{"name": "calls", "unit": "count"},
                                                 {"name": "duration", "unit": "nanoseconds"}])

    page = show(run_of("new.json", 4000), "--base", run_of("old.json", 2000), "--per", "run")
    assert page.table("#row-changes")[0][1:4] == ["2,000", "4,000", "+100%"]


def test_kinds_have_colours_in_both_themes(page):
    brightness = []
    for _ in range(2):
        native, kernel = page.colour_at(0.1, 3), page.colour_at(0.7, 3)
        assert native[0] > native[1] > native[2] and kernel[2] > kernel[0] > kernel[1]
        brightness.append(int(re.search(r"\d+", page["body"].value_of_css_property("color"))[0]))
        page.press("t")
    assert abs(brightness[0] - brightness[1]) > 150 and page["#legend"].text.split() == [
        "native", "kernel"]


def test_health_is_in_plain_words(show, tmp_path):
    rows = [sample("main;f", 60), {**sample("g", 20), "complete": False, "reason": "stack_limit"}]
    page = show(save(tmp_path / "a.json", rows, health={"lost": 20, "notes": ["try this"]}))
    assert "20 samples could not be kept, which is 20.0% of all" in page["#alerts"].text
    assert "25.0% of stacks were cut short" in page["#alerts"].text
    assert "In 20 stacks, the stack was deeper" in page["#health"].text
    assert "try this" in page["#health"].text and page.frame_at(0.9, 1)[0] == "[incomplete]"


def test_rate_of_sampling_allows_for_skipped_samples(show, tmp_path):
    path = save(tmp_path / "a.json", [{**sample("main", 25), **values({40_000_000: 25})}],
                health={"skipped_samples": 75})
    assert "at 25 Hz" in run("report", path).stdout
    assert show(path).figures()["Sampled at"] == "25 Hz"


def test_histograms_have_the_percentiles_of_the_json(show, tmp_path):
    rows = [{"name": "a:b", "keys": {"k": "low"}, **values({-5000: 10, -3: 50, 7: 39, 70: 1})},
            {"name": "a:b", "keys": {"k": "high"}, **values({1000: 40, 2**64 - 1: 1})}]
    path = save(tmp_path / "a.json", rows, command="usdt", hist="arg0")
    page = show(path)

    def figures():
        words = page["#percentiles"].text.replace(",", "").split()
        return dict(zip(words[::2], words[1::2]))

    assert figures().items() >= {"count": "141", "p50": "7", "max": str(2**64 - 1)}.items()
    page["#rows tbody tr"].click()
    value = json.loads(run("report", path, "--format", "json").stdout)["rows"][0]["value"]
    assert figures().items() >= {name: str(value[name]) for name in
                                 ("sum", "min", "p50", "p90", "p99", "max")}.items()
    page.point("#histogram", 0.002, 150).perform()
    assert page["#tooltip"].text.startswith("-5,119 to ") and "10 hits" in page["#tooltip"].text


def test_dump_shows_its_deadlock_and_lines(show):
    dump = Report(json.loads((STORED / "v2-dump.json").read_text()))
    page = show(STORED / "v2-dump.tracer")
    assert "do_futex" not in page["#threads"].text
    page["#threads .backtrace button"].click()
    marked = " ".join(page.texts(".thread.deadlocked"))
    for lock in dump["deadlocks"][0]["locks"]:
        assert f"Thread {lock['waiter']} waits for mutex {lock['lock']}, which thread " \
            f"{lock['owner']} holds." in page["#alerts"].text
        assert re.search(rf"thread {lock['waiter']} of process \d+\. Waiting for mutex "
                         rf"{lock['lock']}, held by thread {lock['owner']}\.", marked)
    assert re.search(r"transfer\(.*hangs\.cpp:\d+", page["#threads .thread .own"].text)
    assert "do_futex" in marked and "futex" not in " ".join(page.texts("#threads .own"))
    assert "Waiting for condvar" in page["#threads"].text and "condvar" not in marked


def test_dump_leads_with_the_task_that_holds_the_lock(show, tmp_path):
    def has_waiters():
        run("dump", "-p", server.pid, "-o", tmp_path / "a.json")
        found = json.loads((tmp_path / "a.json").read_text())["tasks"]
        waiters = [task for task in found if task.get("wait", {}).get("class") == "lock"]
        return len(waiters) == QUEUED and (found, waiters[0]["wait"]["owner"])

    with stuck_shop("go") as server:
        tasks, owner = poll(has_waiters, "the requests to queue")
    page = show(tmp_path / "a.json")
    holder, waiters, *rest = page.texts(".thread")
    assert holder.startswith(f"goroutine {owner}, probably holding ") and "fetchPrice" in holder
    assert page["#threads .own"].text.startswith("main.fetchPrice ")
    assert waiters.startswith(f"{QUEUED} goroutines, waiting for ")
    assert f"held by goroutine {owner}, in main.fetchPrice" in waiters
    assert page.figures()["Tasks on no thread"] == str(len(tasks))
    assert "undefined" not in "".join(rest) and "thread null" not in "".join(rest)


def test_stack_overflow_is_folded_and_has_its_time_of_day(show, tmp_path):
    began = time.time()
    run("crash", "-o", tmp_path / "a.json", "--", build("deaths.c", "-g"), "overflow")
    [row] = json.loads((tmp_path / "a.json").read_text())["rows"]
    died = int(row["signal"]["time_unix_ns"]) / 1e9
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(died))
    assert began < died < time.time() and f"at {when}" in run("report", tmp_path / "a.json").stdout
    page = show(tmp_path / "a.json")
    text = page["#threads"].text
    assert text.startswith(f"SIGSEGV at {when} ") and page["#threads"].size["height"] < 600
    assert f"Stack overflow at address {int(row['signal']['address']):#x} (SEGV_" in text
    assert re.search(r"and [\d,]+ more times\n.*\nmain .*"
                     rf"{row['omitted']['frames']:,} frames are left out", text, re.S)


def test_process_is_listed_by_its_own_name(show, start, tmp_path):
    """The agent's rows have no command lines, so the page has to do without."""
    target = start(build("hangs.cpp", "-g"), "deadlock")
    target.send()
    target.expect("hung")
    result = report("dump", "-p", target.pid)
    rows = [{**row, "process": {"name": row["process"]["name"]}} for row in result.rows
            if row["keys"]["comm"] == "forth"]
    (tmp_path / "a.json").write_text(json.dumps({**result, "rows": rows}))
    page = show(tmp_path / "a.json")
    page.go(**{"key.pid": target.pid})
    assert page.chosen_in("Process") == f"{target.pid} hangs"


def test_top_waits_name_the_holder(show, start, trace, tmp_path):
    target = start(build("holders.c"), "convoy", 2)
    wait_until_asleep(target.pid)
    tracer = trace("locks", "-p", target.pid, "-o", tmp_path / "a.json")
    target.send()
    target.expect("done")
    tracer.interrupt().text()
    page = show(tmp_path / "a.json")
    [wait] = (row for row in page.table("#waits") if row[2] == "mutex cache_lock")
    assert wait[3] == "look_up" and wait[4].endswith("flush_cache")
    waiter, holder = page.texts("#wait > div")
    assert "look_up" in waiter and "flush_cache" not in waiter
    assert re.match(rf"holders in pid {target.pid} .* held it, .* It let go in:.*flush_cache",
                    holder, re.S)


def test_held_memory_has_its_history_and_opens_the_stack_that_grows(show, tmp_path):
    def holding(stack, curve, pid, **facts):
        return {**sample(stack, 1, pid=pid), **values({curve[-1]: 1}), "memory": {
            **facts, **{f"held_{part}": size for part, size in enumerate(curve, 1)}}}

    page = show(save(
        tmp_path / "a.json",
        [holding("main;cache", [16384] * 8, 1, steady_bytes=16384),
         holding("main;leak@7", range(1024, 9000, 1024), 2, growing_bytes=8192,
                 bytes_per_second=1024)],
        8, command="memory", layout="profile", traits=["weighs_values"], count_index=0,
        value_index=1, sample_types=[{"name": "inuse_objects", "unit": "count", "level": True},
                                     {"name": "inuse_space", "unit": "bytes", "level": True}]))
    assert page.table("#holdings") == [["16.0 KiB", "1", "", "steady", "cache < main"],
                                       ["8.00 KiB", "1", "", "+1.00 KiB/s", "leak < main"]]
    assert page["#holding"].text.startswith(
        "8.00 KiB in 1 block, growing by 1.00 KiB a second\nleak app.c:7")
    assert page.texts("#held-curve span")[::7] == ["17.0 KiB\n1.00 s", "24.0 KiB\n8.00 s"]
    page.choose("Process", "2 app")
    assert page.texts("#held-curve span")[3] == "4.00 KiB\n4.00 s"


def test_steady_rate_is_flat_up_to_a_last_slice_that_is_partly_used(show, tmp_path):
    for last_count in 20, 70:
        slices = [[index, 100] for index in range(10)] + [[10, last_count]]
        page = show(save(tmp_path / "a.json", [{"name": "f", "count": 1000 + last_count,
                                                "slices": slices}], command="func",
                         slice_ns=10**9, duration_ns=10**10 + last_count * 10**7))
        heights = page.browser.execute_script(
            "const canvas = document.getElementById('strip');"
            "return [0.05, 0.55, 0.99].map((share) => canvas.getContext('2d')"
            ".getImageData(canvas.width * share, 0, 1, 58).data.filter((x, i) => x && i % 4 == 3)"
            ".length)")
        assert heights == [54] * 3 and page["#peak"].text == "Highest: 100 calls a second"


def test_agents_page_keeps_its_view_and_can_be_saved(browser, cleanup, cgroup, tmp_path):
    def burst(count, total):
        subprocess.run([build("umasks.c"), str(count)], preexec_fn=cgroup.enter, check=True)
        agent.await_total(total, "tracer_calls_events_total")

    def held():
        return json.loads(agent.get("/report?format=json")[1])

    def end_of_data():
        result = held()
        return (int(result["start_unix_ns"]) + result["duration_ns"]) / 1e9

    def shows(figure):
        with contextlib.suppress(WebDriverException):  # while it loads
            return figure in "".join(page.texts("#figures"))

    def clock(seconds):
        return time.strftime("%H:%M:%S", time.localtime(seconds))

    agent = launcher(cleanup, cgroup, tmp_path / "agent.json")(
        {"profile": False, "jobs": [{"name": "calls", "type": "syscalls", "calls": "umask",
                                     "stack": True}]})
    burst(300, 300)
    last = int(end_of_data()) + 2
    poll(lambda: end_of_data() > last + 1, "the burst to lie in the past")
    page = Page(browser, f"{agent.url}/#time=1-{last}&function=main")
    ended, age = re.fullmatch(r"Data up to (\S+), (\d+) s ago", page["#age"].text).groups()
    assert ended in map(clock, range(last, int(time.time()) + 1)) and int(age) <= time.time() - last
    assert page["#range"].text.split(" to ")[1] in (clock(last - 1), clock(last))
    assert page.figures()["Calls"] == "300 of 300" and '"lines": true' in page["#lines-remark"].text
    burst(50, 350)
    page["#refresh"].click()
    poll(lambda: shows("300 of 350"), "the refresh")
    assert page["#chosen-name"].text == "main"
    status, saved = get(page[".downloads a[href*='format=json']"].get_property("href"))
    assert status == 200 and Report(json.loads(saved)).count() == 350
    assert held()["slice_ns"] == 10**9 and b'"sources"' not in agent.get("/")[1]
    page.go(time="1-2")
    assert "a time outside this report" in page["#empty"].text
    page.go(time=f"1-{last}", refresh=1)
    burst(7, 357)
    poll(lambda: shows("300 of 357"), "the page to refresh itself")
    browser.get("about:blank")
    assert [line for line in browser.get_log("browser") if line["level"] == "SEVERE"] == []


def test_differential_graph_is_red_blue_and_grey(show, tmp_path):
    old = save(tmp_path / "old.json", [sample("main;same", 600), sample("main;grows", 200),
                                       sample("main;shrinks", 800), sample("main;goes", 400)], 2)
    new = save(tmp_path / "new.json", [sample("main;same", 310), sample("main;grows", 590),
                                       sample("main;shrinks", 100)])
    page = show(new, "--base", old)
    grows, same, shrinks = (page.colour_at(share, 2) for share in (0.3, 0.8, 0.95))
    assert grows[0] > grows[2] + 50 and shrinks[2] > shrinks[0] + 50 and max(same) - min(same) < 25
    assert {row[6]: row[2] for row in page.table("#functions")} == {
        "grows": "+490%", "shrinks": "-75.0%", "goes": "gone", "same": "+3.3% (noise)",
        "main": "0%"}
    page.choose("Widths of", "the base")
    assert page.frame_at(0.8, 2)[0] == "goes"


def test_large_page_holds_every_stack(show, tmp_path):
    total = save_many_stacks(tmp_path / "a.folded", 20_000, function_count=70_000)
    stacks = [line.rsplit(" ", 1) for line in (tmp_path / "a.folded").read_text().splitlines()]
    page = show(tmp_path / "a.folded")
    assert page.frame_at(0.5, 0) == ["all", f"100.0%, {total:,} samples"]
    page.press("/", "part7::")
    share = 100 * sum(int(count) for stack, count in stacks if "part7::" in stack) / total
    assert page["#matched"].text.startswith(f"{share:.1f}% matched")


def test_real_profile_has_its_totals_and_lines(show, tmp_path):
    program = shutil.copy(build("passes.c", "-g"), bytes(tmp_path) + b"/<b>\xff\x1b")
    assert run("-F", 999, "-o", tmp_path / "a.json", "--",
               program.decode(errors="surrogateescape")).returncode == 0
    result = Report(json.loads((tmp_path / "a.json").read_text()))
    page = show(tmp_path / "a.json")
    assert page["#title"].text.startswith(f"profile of {tmp_path}/<b>\\xff\\x1b, ")
    assert page["#figures dd"].text == f"{result.count():,}"
    page.press("/", "^scan$")
    assert page.shares()["scan"][1] == f"{100 * result.samples_in('scan') / result.count():.1f}%"
    page["#functions tbody tr"].click()
    assert page.table("#lines")[0][2:] == [
        f"passes.c:{line_of('passes.c', 'scan')}", "BURN(ms); // scan"]


def spelled(name):
    return name.replace("\x1b", "\\x1b").replace("\u202e", "\\xe2\\x80\\xae")


@pytest.mark.parametrize("command", ["profile", "usdt", "dump"])
def test_hostile_names_stay_text(show, tmp_path, command):
    rows = [{**sample([{"function": name, "module": name, "file": name}], 9 - i, comm=name,
                      **{HOSTILE[0]: name}), "name": name, HOSTILE[1]: {name: name}}
            for i, name in enumerate(HOSTILE)]
    kind = {} if command == "profile" else {"command": command, "hist": HOSTILE[2]}
    path = save(tmp_path / "a.json", rows, target=HOSTILE[0], health={"notes": HOSTILE}, **kind)
    for arguments in [path], [path, "--base", path]:
        page = show(*arguments, "-o", tmp_path / "a.svg")
        assert page.browser.execute_script(
            "return [window.hacked, document.scripts.length, document.images.length]"
        ) == [None, 3, 0]
        for name in HOSTILE:
            assert spelled(name) in page["#threads" if command == "dump" and len(arguments) == 1
                                         else "#functions"].text
        picture = ElementTree.parse(tmp_path / "a.svg")
        assert {each.tag.split("}")[1] for each in picture.iter()} == {
            "svg", "style", "rect", "title", "text"}
        assert any(HOSTILE[0] in (each.text or "") for each in picture.iter())


def boxes_of(path):
    """What the tooltip of each rectangle in a report's picture says, and its size."""
    picture = run("report", path, "--format", "svg").stdout
    return [(each[0].text, float(each.get("width")), float(each.get("height")))
            for each in ElementTree.fromstring(picture) if len(each)]


def test_flame_picture_has_true_widths(tmp_path):
    path = save(tmp_path / "a.json", [{**row, "keys": {}} for row in ROWS])
    widths = {text: width for text, width, _ in boxes_of(path)}
    assert {text: round(width / widths["all (1.00 s, 100.0%)"], 2)
            for text, width in widths.items()} == {
        "all (1.00 s, 100.0%)": 1, "main (1.00 s, 100.0%)": 1, "parse (600 ms, 60.0%)": 0.6,
        "emit (400 ms, 40.0%)": 0.4, "read (200 ms, 20.0%)": 0.2, "read (150 ms, 15.0%)": 0.15,
        "vfs_write (250 ms, 25.0%)": 0.25}


def test_histogram_picture_has_true_heights(tmp_path):
    path = save(tmp_path / "a.json", [{"name": "a:b", **values({-2: 10, 5: 40})}], command="usdt",
                hist="arg0")
    low, high = boxes_of(path)
    assert (low[0], high[0]) == ("-2 to -2: 10", "5 to 5: 40")
    assert high[2] / low[2] == pytest.approx(4, abs=0.02)


def test_heap_is_in_bytes_and_languages_have_their_own_colours(browser, show):
    page = show(STORED / "v3-heap.tracer")
    assert "4.06 KiB" in page["#figures"].text and "4.00 KiB" in page["#functions"].text
    assert sorted(page["#legend"].text.split()) == ["java", "native", "python"]
    assert len({swatch.value_of_css_property("background-color") for swatch
                in browser.find_elements(By.CSS_SELECTOR, "#legend .swatch")}) == 3
