"""The HTML report, used in a real browser, and the static picture."""

import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from harness.browser import chromium
from harness.build import build
from harness.made_up import sample, save, save_many_stacks, values
from harness.tracer import Report, run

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
    def __init__(self, browser, path):
        self.browser = browser
        browser.get(path.as_uri())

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
        return Page(browser, tmp_path / "page.html")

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
    assert page.table("#functions .inside") == [
        ["30.0%", "30.0%", "app.c:12"], ["10.0%", "10.0%", "app.c:14"],
        ["0.0%", "20.0%", "app.c:10"]]
    page["#functions th:nth-child(2) button"].click()
    assert list(page.shares()) == ["main", "parse", "emit", "read", "vfs_write"]
    page["#functions th:nth-child(4) button"].click()
    assert list(page.shares()) == ["emit", "main", "parse", "read", "vfs_write"]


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
    for lock in dump["deadlocks"][0]["locks"]:
        assert f"Thread {lock['waiter']} waits for thread {lock['owner']} (mutex {lock['lock']})" \
            in page["#alerts"].text
    assert re.search(r"transfer\(.*hangs\.cpp:\d+", page["#threads .thread"].text)
    assert "kind condvar" in page["#threads"].text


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
    assert page.table("#functions .inside")[0][2].endswith("passes.c:9")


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
