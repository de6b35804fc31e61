"""The tree that `cmake --install` makes from the build under test."""

import os
import re
import shlex
import subprocess

import pytest
from conftest import ROOT, TIMEOUT_SECONDS, Sheaf
from help_texts import flags_in, listed_flags, read_helps

pytestmark = pytest.mark.release_only

TAB = "\t"
INSERT_ALL = "\x1b*"
LINE_START = "\x01"


def run(*command, **options):
    done = subprocess.run(
        command, capture_output=True, encoding="utf-8", timeout=TIMEOUT_SECONDS, **options
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def prefix(sheaf, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", sheaf.path.parent, "--prefix", folder, "--component", "sheaf")
    return folder


@pytest.fixture(scope="module")
def helps(sheaf):
    return read_helps(sheaf)


@pytest.fixture(scope="module")
def man_page(prefix):
    page = prefix / "share/man/man1/sheaf.1.gz"
    environment = os.environ | {"MANWIDTH": "80", "LC_ALL": "C.UTF-8"}
    done = run("man", "--warnings=w", "--local-file", page, env=environment)
    assert done.stderr == ""
    return done.stdout


@pytest.fixture
def complete(prefix, tmp_path):
    """A function that types keys into an interactive bash, and gives the line that results."""
    (tmp_path / "runs").mkdir()
    for name in ["my job.cfg", "my rows.csv", "rows.jsonl"]:
        (tmp_path / name).touch()
    script = shlex.quote(str(prefix / "share/bash-completion/completions/sheaf"))

    def type_keys(keys):
        return run(
            *["bash", "--norc", "-i"],
            input=f"source {script}\n{keys}{LINE_START}echo \n",
            cwd=tmp_path,
            env=os.environ | {"INPUTRC": os.devnull, "HISTFILE": os.devnull, "TERM": "dumb"},
            start_new_session=True,
        ).stdout.strip()

    return type_keys


def test_an_installed_example_runs_elsewhere_and_writes_only_there(prefix, tiny_model, tmp_path):
    installed = Sheaf(prefix / "bin" / "sheaf")
    configs = prefix / "share/sheaf/configs"
    before = sorted(prefix.rglob("*"))

    job = [configs / "search.cfg", "--model", tiny_model, "--max-tokens", 4, "--out", "runs/first"]
    installed("run", *job, cwd=tmp_path)

    prompts = (configs / "openings.jsonl").read_text().splitlines()
    results = installed.export(tmp_path / "runs/first")
    assert {result["index"] for result in results} == set(range(len(prompts)))
    assert all(result["token_ids"] for result in results)
    assert sorted(prefix.rglob("*")) == before


def test_no_example_keeps_its_results_beside_itself(prefix):
    jobs = list(prefix.glob("share/sheaf/configs/*.cfg"))
    assert len(jobs) == len(list(ROOT.glob("configs/*.cfg")))
    for job in jobs:
        assert not re.search(r"^\s*out\s*[=:]", job.read_text(), re.MULTILINE), job


def test_the_installed_schema_compiles_alone(prefix, tmp_path):
    run("protoc", f"-I{prefix}/share/sheaf/proto", f"--python_out={tmp_path}", "sheaf.proto")
    assert "JobHeader" in (tmp_path / "sheaf_pb2.py").read_text()


def test_the_links_of_the_installed_pages_lead_somewhere(prefix):
    docs = prefix / "share/doc/sheaf"
    links = [
        (page.parent, target)
        for page in [docs / "README.md", *docs.glob("docs/**/*.md")]
        for target in re.findall(r"\]\(([\w./-]+)[)#]", page.read_text())
        if not re.match(r"(\.\./)?(scripts|tests)/", target)
    ]
    assert (docs / "docs/reference", "../../proto/sheaf.proto") in links
    assert [target for folder, target in links if not (folder / target).exists()] == []


def test_the_man_page_has_every_command_with_its_flags_and_examples(man_page, helps):
    commands, settings = re.split(r"^SETTINGS$", man_page, flags=re.MULTILINE)
    _, *parts = re.split(r"^   sheaf ([\w-]+)", commands, flags=re.MULTILINE)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    assert list(sections) == list(helps)

    for name, help_text in helps.items():
        described = sections[name] + (settings if "SETTINGS" in sections[name] else "")
        assert listed_flags(help_text) <= flags_in(described), name
        for example in help_text.split("Example:\n")[1].splitlines():
            assert "".join(example.split()) in "".join(sections[name].split())


def test_the_man_page_gives_a_setting_its_value_and_default(man_page):
    assert re.search(r"--top-k K\s+[^-]*\(default\s+0\)", man_page)


def test_every_command_and_flag_is_completed(complete, helps):
    assert set(complete(f"sheaf help {INSERT_ALL}").split()[2:]) == set(helps)
    for name, help_text in helps.items():
        offered = flags_in(complete(f"sheaf {name} --{INSERT_ALL}"))
        assert offered == listed_flags(help_text) | {"--help"}, name


@pytest.mark.parametrize(
    ("typed", "line"),
    [
        ("expo", "export"),
        ("run my", "run my job.cfg"),
        ("run --chat my", "run --chat my job.cfg"),
        ("run --prompts ro", "run --prompts rows.jsonl"),
        ("run --out r", "run --out runs/"),
        ("export r", "export runs/"),
        ("export runs --format cs", "export runs --format csv"),
        ("run --backend o", "run --backend openblas"),
        ("run --precision i", "run --precision int8"),
        ("run --isa p", "run --isa portable"),
        ("run --isa=p", "run --isa=portable"),
        ("run --isa=", "run --isa="),
        ("run --truncate-prompt l", "run --truncate-prompt left"),
        ("run --sweep tempe", "run --sweep temperature="),
        ("run --json-schema @ro", "run --json-schema @rows.jsonl"),
        ("run --prompt ro", "run --prompt ro"),
        ("run --chat=my", "run --chat=my"),
    ],
)
def test_values_and_operands_are_completed(complete, typed, line):
    assert complete(f"sheaf {typed}{TAB}") == f"sheaf {line}"


def test_the_workers_unit_keeps_hashes_where_it_may_write(prefix):
    unit = (prefix / "share/sheaf/configs/sheaf-worker.service").read_text()
    writable = re.search(r"^CacheDirectory=(.+)$", unit, re.MULTILINE)[1]
    variables = dict(re.findall(r"^Environment=(\w+)=(.+)$", unit, re.MULTILINE))
    assert f"{variables.get('XDG_CACHE_HOME')}/sheaf" == f"/var/cache/{writable}"
