"""`sheaf report --html`, checked without a browser."""

import json
import re
from html.parser import HTMLParser

import pytest
from files import write_rows

VOID_TAGS = {"meta"}
HOSTILE_TEXTS = [
    "</script><script>alert(1)</script>",
    "<!--<script>",
    "<img src=x onerror=alert(1)> &amp; </SCRIPT >",
    "@DATA@ @SCRIPT@ \\u003c \"' \u2028 ${x} ]]>",
]
HOSTILE_NAME = "<b>&</script>"


class Page(HTMLParser):
    """A page's elements, and the text of its scripts and styles. Tags must nest."""

    def __init__(self, path):
        super().__init__()
        self.text = path.read_bytes().decode("utf-8")
        self.elements = []
        self.open_tags = []
        self.contents = {"script": [], "style": []}
        self.feed(self.text)
        self.close()
        assert self.open_tags == []

        self.data_text, self.script = self.contents["script"]
        (self.style,) = self.contents["style"]
        self.data = json.loads(self.data_text)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag not in VOID_TAGS:
            self.open_tags.append(tag)
        if tag in self.contents:
            self.contents[tag].append("")

    def handle_endtag(self, tag):
        assert self.open_tags.pop() == tag

    def handle_data(self, data):
        if self.open_tags and self.open_tags[-1] in self.contents:
            self.contents[self.open_tags[-1]][-1] += data


def make_page(sheaf, folder, *flags):
    sheaf("run", *flags, "--max-tokens", 12, "--threads", 1, "--out", folder / "job")
    sheaf("report", folder / "job", "--html", folder / "page.html")
    return Page(folder / "page.html")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("page")


@pytest.fixture(scope="module")
def page(sheaf, tiny_model, folder):
    """The page of a sweep whose ids, prompts, references and point names look like markup."""
    rows = [{"id": text, "prompt": text, "reference": text} for text in HOSTILE_TEXTS]
    write_rows(folder / "rows.jsonl", rows)
    (folder / "job.cfg").write_text(f"""
        prompts = "rows.jsonl";
        sweep = {{
          points = ( {{ name = "{HOSTILE_NAME}"; temperature = 0.0; }},
                     {{ name = "cut"; grid = {{ top_k = [5, 50]; seed = [1, 2]; }}; }} );
        }};
    """)
    return make_page(sheaf, folder, folder / "job.cfg", "--model", tiny_model)


def test_page_is_well_formed(page):
    assert page.text.startswith("<!DOCTYPE html>")
    assert ("meta", {"charset": "utf-8"}) in page.elements

    ids = [attributes["id"] for _, attributes in page.elements if "id" in attributes]
    assert len(ids) == len(set(ids))
    used = set(re.findall(r'(?:getElementById|openSection)\("(\w+)"\)', page.script))
    assert used == set(ids)


def test_scripts_declare_each_name_once(page):
    names = re.findall(r"^(?:function|const) (\w+)", page.script, re.MULTILINE)
    assert "showReport" in names
    assert len(names) == len(set(names))


def test_page_needs_nothing_else(page):
    for _, attributes in page.elements:
        assert "src" not in attributes
        assert attributes.get("href", "#").startswith("#")
    assert not re.search(r"url\(|@import", page.style)
    assert not re.search(r"https?:|\bfetch\(|\bimport\b|XMLHttpRequest", page.script)

    (policy,) = [found["content"] for _, found in page.elements if "http-equiv" in found]
    assert policy.startswith("default-src 'none';")


def test_numbers_are_those_of_the_json_report(sheaf, folder, page):
    report = json.loads(sheaf("report", folder / "job", "--json").stdout)
    assert page.data["report"] == report

    known = {
        name
        for point in report["points"]
        for name, estimate in point["measures"].items()
        if estimate["value"] is not None
    }
    assert "perplexity" in known
    assert {measure["name"] for measure in page.data["measures"]} == known


def test_examples_are_the_first_results_of_each_point(sheaf, folder, page):
    first = {}
    for result in sheaf.export(folder / "job"):
        pooled = re.sub(r",seed=\d+", "", result["point"])
        first.setdefault((result["id"], pooled), result)

    names = [point["name"] for point in page.data["report"]["points"]]
    assert names == [HOSTILE_NAME, "cut,top_k=5", "cut,top_k=50"]
    assert [example["id"] for example in page.data["examples"]] == HOSTILE_TEXTS
    for example in page.data["examples"]:
        assert example["prompt"]["text"] == example["reference"]["text"] == example["id"]
        for name, output in zip(names, example["outputs"], strict=True):
            result = first[example["id"], name]
            assert output["excerpt"]["text"] == result["text"].replace("\0", "\ufffd")
            assert output["finishReason"] == result["finish_reason"]


def test_users_text_cannot_become_markup(sheaf, tiny_model, tmp_path, page):
    plain = make_page(sheaf, tmp_path, "--model", tiny_model, "--prompt", "Once")
    assert page.text.replace(page.data_text, "") == plain.text.replace(plain.data_text, "")
    assert "<" not in page.data_text

    parsers_of_strings = r"(inner|outer)HTML|insertAdjacentHTML|document\.write|DOMParser|\beval\("
    assert not re.search(parsers_of_strings, page.script)


def test_a_point_with_another_template_has_its_own_prompt(sheaf, tiny_model, tmp_path):
    prompts = write_rows(tmp_path / "rows.jsonl", [{"q": "a"}])
    flags = ["--prompts", prompts, "--sweep", 'template="One {q}","Two {q}"']
    (example,) = make_page(sheaf, tmp_path, "--model", tiny_model, *flags).data["examples"]

    shown = [output.get("prompt", example["prompt"])["text"] for output in example["outputs"]]
    assert shown == ["One a", "Two a"]
