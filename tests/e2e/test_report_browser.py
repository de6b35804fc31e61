"""The page of `sheaf report --html`, in a real browser."""

import json

import pytest
from files import write_rows

MARKUP = '<img src=x onerror="alert(1)"></script><b>&amp;'
NAMES = ["<i>old", "<script>new"]
ROW_COUNT = 1100  # more than a page keeps of the rows that differ only in their text


def answer(job, number):
    """Rows 0 to 19 are right in the first job alone, the last in the second, and row 20 in both."""
    is_right = number == 20 or (number < 20 if job == 0 else number == ROW_COUNT - 1)
    return "yes" if is_right else f"{MARKUP if number < 30 else ''}{job}"


@pytest.fixture(scope="module")
def page_path(sheaf, tiny_model, tmp_path_factory):
    """Two jobs whose outputs are given, as continuations to score."""
    folder = tmp_path_factory.mktemp("browser-page")
    for job, name in enumerate(NAMES):
        rows = [
            {
                "id": f"<u>{number}",
                "prompt": f"{MARKUP if number < 30 else ''}{number}{'?' * job * (number == 1)}",
                "reference": "yes",
                "continuation": answer(job, number),
            }
            for number in range(ROW_COUNT + job)
        ]
        prompts = write_rows(folder / f"{name}.jsonl", rows)
        flags = ["--prompts", prompts, "--out", folder / name, "--threads", 1]
        sheaf("run", "--model", tiny_model, *flags)

    sheaf("report", *(folder / name for name in NAMES), "--html", folder / "page.html")
    return folder / "page.html"


@pytest.fixture(scope="module")
def page(browser, page_path):
    """Opened once. No test uses a control that another's checks depend on."""
    browser.open(page_path.as_uri())
    yield browser
    assert browser.problems == []
    assert browser.requests == [page_path.as_uri()]


def choose(page, menu, option):
    """Picks an entry of one of the menus above the rows."""
    page.evaluate(
        f"{{ const menu = document.querySelectorAll('#rows select')[{menu}];"
        f"menu.value = {json.dumps(option)}; menu.dispatchEvent(new Event('change')) }}"
    )


def test_users_text_is_shown_as_text(page):
    names = [f"job={json.dumps(name)}" for name in NAMES]
    assert page.texts("h1") == [" vs ".join(NAMES)]
    assert set(page.texts("#points tbody th")) == set(names)
    assert page.texts("#best")[0].startswith("Best accuracy: 1.9% (")
    assert page.texts("#best b") == names[:1]
    assert any(f'"<u>{ROW_COUNT}"' in warning for warning in page.texts(".warning"))

    assert page.texts("#outputs .text") == [f"{MARKUP}0", "yes", "yes", f"{MARKUP}1"]
    assert page.evaluate("document.querySelectorAll('img, u').length") == 0
    assert page.evaluate("document.scripts.length") == 2


def test_rows_are_browsed_by_how_they_differ(page):
    (count,) = page.texts("#rows .count")
    assert count.startswith("21 rows.") and "first 1,000 of 1,078 where only their texts" in count
    assert page.texts("#rows h3") == [f"<u>{number}" for number in range(10)]
    assert page.texts("#rows .prompt")[:3] == [f"{MARKUP}{end}" for end in ["0", "1", "1?"]]
    assert page.texts("#rows .side .text")[:2] == ["yes", f"{MARKUP}1"]
    assert page.texts("#rows .side.right .note")[0].startswith("A · right")
    assert page.texts("#rows .side.wrong .note")[0].startswith("B · wrong")

    page.click("#rows .more")
    assert len(page.texts("#rows h3")) == 21

    choose(page, 2, "wrong in A, right in B")
    assert page.texts("#rows h3") == [f"<u>{ROW_COUNT - 1}"]

    choose(page, 2, "wrong in both, with other texts")
    assert page.texts("#rows h3")[0] == "<u>21"
    assert page.texts("#rows .shared")[0] == MARKUP

    page.type("#rows input", "<U>777")
    assert page.texts("#rows h3") == ["<u>777"]

    choose(page, 1, page.texts("#best b")[0])
    assert page.texts("#rows h3") == []


def test_a_heading_sorts_the_points(page):
    names = page.texts("#points tbody th")
    assert page.texts("#points thead th")[:4] == ["point", "accuracy %", "tokens in", "tokens out"]
    page.click("#points thead th:nth-child(2) button")
    assert page.texts("#points tbody th") == names[::-1]
