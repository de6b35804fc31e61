"""The manual agrees with the binary and the tree: its links, paths, commands, flags and defaults.

test_check.py tries the example jobs.
"""

import re

import pytest
from files import ROOT
from help_texts import flags_in, listed_flags, read_helps

pytestmark = pytest.mark.release_only

README = ROOT / "README.md"
FRONT_PAGES = sorted(ROOT.glob("docs/*.md"))
REFERENCE_PAGES = sorted(ROOT.glob("docs/reference/*.md"))
PAGES = [README, *FRONT_PAGES, *REFERENCE_PAGES]
EXAMPLES = sorted([*ROOT.glob("configs/**/*.cfg"), *ROOT.glob("configs/sheaf[.-]*")])

LAYERS = ["base", "proto", "decoding", "model", "job", "daemon", "worker", "cli"]
FOLDERS = [*LAYERS, "cmake", "configs", "docs", "scripts", "tests"]
TREE_PATH = re.compile(rf"(?<![\w./-])(?:{'|'.join(FOLDERS)})/[\w./-]*[\w/]")
BLOCK = re.compile(r"^```.*?\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SHEAF_COMMAND = re.compile(
    r"(?:^|[\s(=]|build/)sheaf ([a-z][a-z-]*)(.*?)(?= [|#>&]|$)", re.MULTILINE
)


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(ROOT)))


@pytest.fixture(scope="module")
def helps(sheaf):
    return read_helps(sheaf)


def text_under(folder):
    paths = [path for path in (ROOT / folder).rglob("*") if path.suffix != ".pyc"]
    return "\n".join(path.read_text() for path in paths if path.is_file())


def prose_of(page):
    return BLOCK.sub("", page.read_text())


def spans_of(page):
    """What the prose has between backticks, each on one line."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose_of(page))]


def code_of(path):
    """A page's blocks and spans, or all of another file, with continued lines joined."""
    text = path.read_text()
    if path.suffix == ".md":
        text = "\n".join(BLOCK.findall(text) + spans_of(path))
    return text.replace("\\\n", " ")


def links_of(page):
    """The file and the anchor of each relative link."""
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose_of(page)):
        name, _, anchor = link.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each(PAGES)
def test_links_lead_somewhere(path):
    for target, anchor in links_of(path):
        assert target.exists()
        assert not anchor or anchor in anchors_of(target), target


def test_every_page_is_linked_from_the_level_above():
    assert FRONT_PAGES and REFERENCE_PAGES
    assert set(FRONT_PAGES) <= {target for target, _ in links_of(README)}
    assert set(REFERENCE_PAGES) <= {target for page in FRONT_PAGES for target, _ in links_of(page)}


@each(PAGES + EXAMPLES)
def test_paths_in_the_tree_exist(path):
    for name in TREE_PATH.findall(code_of(path)):
        has_placeholder = not name.islower()
        assert has_placeholder or (ROOT / name).exists() or (path.parent / name).exists(), name


def test_the_pages_that_comments_name_exist():
    sources = text_under("scripts") + text_under("tests/e2e")
    sources += "".join(text_under(layer) for layer in LAYERS)
    named = set(re.findall(r"docs/[\w/-]+\.md", sources))

    assert "docs/limits.md" in named
    assert [name for name in named if not (ROOT / name).exists()] == []


@each(PAGES + EXAMPLES)
def test_commands_exist_and_take_their_flags(path, helps):
    for name, arguments in SHEAF_COMMAND.findall(code_of(path)):
        assert name in helps
        assert flags_in(arguments) <= listed_flags(helps[name]) | {"--help"}, f"{name}{arguments}"


@each(PAGES)
def test_a_flag_that_stands_alone_is_one_of_sheaf_or_of_a_script(path, helps):
    known = flags_in("".join(helps.values()) + text_under("scripts"))
    alone = [span for span in spans_of(path) if span.startswith("--")]
    assert flags_in(" ".join(alone)) <= known


def test_every_command_and_flag_is_in_the_manual(helps):
    code = "\n".join(code_of(page) for page in PAGES)
    assert {name for name, _ in SHEAF_COMMAND.findall(code)} == set(helps)

    keys = {"--" + span.replace("_", "-") for page in PAGES for span in spans_of(page)}
    for help_text in helps.values():
        assert listed_flags(help_text) <= flags_in(code) | keys


def test_settings_have_the_defaults_of_the_help(helps):
    section = helps["run"].split("Settings:\n")[1].split("\n\n")[0]
    defaults = {}
    for entry in re.split(r"^  --", section, flags=re.MULTILINE)[1:]:
        if default := re.search(r"\(default\s+(\S+)\)\s*$", entry):
            defaults[entry.split()[0].replace("-", "_")] = default[1]
    assert defaults["mirostat_surprise"] == "before"

    # The generated list has every setting. Where the guide repeats one, its row is the one checked.
    pages = ["docs/reference/settings.md", "docs/decoding.md"]
    page = "".join((ROOT / name).read_text() for name in pages)
    stated = dict(re.findall(r"^\| `(\w+)` \| `?([\w.]+)", page, re.MULTILINE))
    assert {name: stated.get(name) for name in defaults} == defaults
