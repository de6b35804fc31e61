"""Input past each limit of docs/limits.md is refused by name, in little time and memory."""

import json
import os
import re
import resource
import shutil

import pytest

pytestmark = pytest.mark.release

MIB = 1 << 20
MEMORY_CAP_MIB = 1024
CPU_CAP_SECONDS = 10
SANITIZER_FACTOR = 4


@pytest.fixture(scope="module")
def capped(sheaf):
    """Runs Sheaf so that a process is killed when it passes either cap."""
    is_sanitized = b"__asan_init" in sheaf.path.read_bytes()

    def set_caps():
        seconds = CPU_CAP_SECONDS * (SANITIZER_FACTOR if is_sanitized else 1)
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        if not is_sanitized:  # its shadow memory would count
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_MIB * MIB,) * 2)

    sanitizer_cap = f"hard_rss_limit_mb={MEMORY_CAP_MIB * SANITIZER_FACTOR}"
    env = {"ASAN_OPTIONS": f"{os.environ.get('ASAN_OPTIONS', '')}:{sanitizer_cap}"}
    return lambda *arguments, **options: sheaf(*arguments, env=env, preexec_fn=set_caps, **options)


@pytest.fixture
def run(capped, tiny_model, tmp_path):
    def run_job(*arguments, model=tiny_model, **options):
        flags = ["--threads", 1, "--memory", "64M", "--out", tmp_path / "out"]
        return capped("run", "--model", model, *flags, *arguments, cwd=tmp_path, **options)

    return run_job


def numbers(count):
    return ",".join(map(str, range(1, count + 1)))


def texts(count):
    return [f"text {number}" for number in range(count)]


def line(**fields):
    return json.dumps({"prompt": "a"} | fields)


def setting(**settings):
    return line(settings=settings)


def nested(depth, wrap, core):
    for _ in range(depth):
        core = wrap(core)
    return core


def chain_of_rules(count):
    links = [f'r{number} ::= r{number + 1} "a" | "b"' for number in range(count)]
    return "\n".join(["root ::= r0", *links, f'r{count} ::= "c"'])


def chain_of_references(count):
    links = {f"s{number}": {"$ref": f"#/$defs/s{number + 1}"} for number in range(count)}
    return {"$ref": "#/$defs/s0", "$defs": {**links, f"s{count}": {}}}


def states(text, limit):
    """The limit's digits do not count within a longer number or a path."""
    return re.search(rf"(?<![\w/-]){re.escape(limit)}(?![\d/])", text)


def schema_of_many_unions():
    def union(level):
        return {"anyOf": [{"required": [f"{level}{name}"]} for name in "abcdefgh"]}

    return {"allOf": [union(level) for level in range(9)]}


# For each limit: what makes a line of a JSONL file that passes it, and what the row's error says.
ROW_LIMITS = {
    "row": (lambda: line(prompt="a" * 4 * MIB), "limit of 4 MiB"),
    "id": (lambda: line(id="a" * 1025), "1024 bytes"),
    "JSON nesting": (lambda: '{"a":' + "[" * MIB, "nested more than 2048 deep"),
    "context": (lambda: line(prompt="a " * MIB), "256"),
    "context in ids": (lambda: json.dumps({"prompt_token_ids": [1] * MIB}), "256"),
    "max_tokens": (lambda: setting(max_tokens=10**9 + 1), "1000000000"),
    "n": (lambda: setting(n=10**9 + 1), "1000000000"),
    "logprobs": (lambda: setting(logprobs=101), "100"),
    "beams": (lambda: setting(num_beams=65), "64"),
    "draft": (lambda: setting(draft_ngram=2, draft_tokens=17), "16"),
    "stops": (lambda: setting(stop=texts(65)), "64"),
    "stop": (lambda: setting(stop="a" * 1025), "1024"),
    "bad words": (lambda: setting(bad_words=texts(4097)), "4096"),
    "options": (lambda: setting(choice=texts(50001)), "50000"),
    "tokens of options": (
        lambda: setting(choice=[f"{number} " + "~" * 90 for number in range(12000)]),
        "1048576",
    ),
    "phrases": (lambda: setting(num_beams=2, force_words=texts(33)), "32"),
    "regex": (lambda: setting(regex="a" * (64 * 1024 + 1)), "65536"),
    "grammar": (lambda: setting(grammar='root ::= "' + "a" * 256 * 1024 + '"'), "262144"),
    "parentheses": (lambda: setting(regex="(" * 101 + "a" + ")" * 101), "100"),
    "count": (lambda: setting(regex="a{1000001}"), "1000000"),
    "rules entered": (lambda: setting(grammar=chain_of_rules(2001)), "2000"),
    "symbols": (lambda: setting(regex=r"[^\d\s]\W" * 7000), "1000000"),
    "schema": (lambda: setting(json_schema={"const": "a" * 256 * 1024}), "262144"),
    "subschemas": (lambda: setting(json_schema={"anyOf": [{}] * 20001}), "20000"),
    "schema nesting": (
        lambda: setting(json_schema=nested(65, lambda inner: {"items": inner}, {})),
        "64 deep",
    ),
    "subschemas of a value": (
        lambda: setting(json_schema={"allOf": [{"minimum": number} for number in range(65)]}),
        "more than 64",
    ),
    "chain of references": (lambda: setting(json_schema=chain_of_references(65)), "more than 64"),
    "property's name": (
        lambda: setting(json_schema={"properties": {"a" * 501: {}}, "additionalProperties": {}}),
        "500 bytes",
    ),
    "least length": (
        lambda: setting(json_schema={"type": "string", "minLength": 10**6 + 1}),
        "1000000",
    ),
    "states of a pattern": (
        lambda: setting(json_schema={"patternProperties": {"a.{30}$": {}}}),
        "20000",
    ),
    "steps": (lambda: setting(json_schema=schema_of_many_unions()), "4000000 steps"),
}


@pytest.mark.parametrize("limit", ROW_LIMITS)
def test_a_row_past_a_limit_fails_alone(sheaf, run, tmp_path, limit):
    make_line, message = ROW_LIMITS[limit]
    (tmp_path / "rows.jsonl").write_text(f"{make_line()}\n{line(id='good')}\n")
    run("--prompts", "rows.jsonl", "--max-tokens", 2, status=3)

    bad, good = sheaf.export(tmp_path / "out")
    assert states(bad["error"]["message"], message)
    assert good["error"] is None


def sweep_of_long_values():
    return ["--prompt", "a", "--regex", "a" * 60000, "--sweep", f"seed={numbers(600)}"]


def second_models():
    rows = [setting(draft_model=f"./missing{number}") for number in range(65)]
    return "\n".join(rows)


# For each limit: a file's name and what makes its text, the arguments, and what the refusal says.
ROWS = ["--prompts", "rows.jsonl"]
TABLE = ["--prompts", "rows.csv"]
JOB_FILE = ["job.cfg", "--prompt", "a"]
JOB_LIMITS = {
    "job file": (lambda: "#" * (256 * 1024 + 1), JOB_FILE, "262144"),
    "job file nesting": (lambda: "stop = " + "(" * 100000, JOB_FILE, "more than 64 deep"),
    "point's name": (
        lambda: f'sweep = {{ points = ({{ name = "{"a" * 65}"; }}); }};',
        JOB_FILE,
        "64",
    ),
    "columns": (lambda: f"prompt,{numbers(1000)}\na\n", TABLE, "1000"),
    "row of a table": (lambda: 'prompt\n"' + "a\n" * 3 * MIB, TABLE, "4 MiB"),
    "template": (line, [*ROWS, "--template", "{prompt}" * 65], "64"),
    "endless line": (None, ["--prompts", "/dev/zero"], "256 MiB"),
    "seed": (line, [*ROWS, "--seed", 2**63], str(2**63 - 1)),
    "points": (line, [*ROWS, f"--sweep=seed={numbers(4097)}"], "limit is 4096"),
    "points' settings": (None, sweep_of_long_values(), "limit of 32 MiB"),
    "names of models": (second_models, ROWS, "at most 64"),
    "results": (lambda: f"{line()}\n" * 1001, [*ROWS, "--n", 10**9], f"limit of {10**12} results"),
    "results of a bad row": (lambda: "{", [*ROWS, "--n", 10**9], "the limit is 1000000;"),
    "workers": (line, [*ROWS, "--workers", 513], "512"),
    "batch": (line, [*ROWS, "--max-batch", 65537], "65536"),
}


@pytest.mark.parametrize("limit", JOB_LIMITS)
def test_a_job_past_a_limit_is_refused(capped, run, tiny_model, tmp_path, limit):
    make_text, arguments, message = JOB_LIMITS[limit]
    for name in {"job.cfg", "rows.jsonl", "rows.csv"}.intersection(arguments):
        (tmp_path / name).write_text(make_text())

    assert states(run(*arguments, status=2).stderr, message)
    checked = capped("check", "--model", tiny_model, *arguments, cwd=tmp_path, status=2)
    assert states(checked.stderr, message)
    assert not (tmp_path / "out" / "job.db").exists()


LOOP = "{% set r = range(100000) %}{% for i in r %}"
TEMPLATE_LIMITS = {
    "size": ("a" * (MIB + 1), "1048576 bytes"),
    "nesting": ("{{ " + "(" * 5000 + " }}", "400 deep"),
    "steps": (LOOP + "{% for j in r %}{% endfor %}{% endfor %}", "20000000 steps"),
    "memory": ("{% set t = 'a' * 99999 %}" + LOOP + "{% set x = t + t %}{% endfor %}", "256 MiB"),
    "text": ("{{ 'a' * 1000 * 100000 }}", "32 MiB"),
    "range": ("{{ range(100001) }}", "100000 numbers"),
}


@pytest.mark.parametrize("limit", TEMPLATE_LIMITS)
def test_a_chat_template_past_a_limit(sheaf, run, tiny_model, tmp_path, limit):
    template, message = TEMPLATE_LIMITS[limit]
    model = shutil.copytree(tiny_model, tmp_path / "model")
    (model / "chat_template.jinja").write_text(template)

    done = run("--chat", "--prompt", "a", model=model, status=None)
    assert done.returncode in (2, 3)
    results = sheaf.export(tmp_path / "out") if done.returncode == 3 else []
    assert message in done.stderr + str(results)


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [("config.json", 64 * MIB, str(64 * MIB)), ("tokenizer.json", 128 * MIB, str(128 * MIB))],
)
def test_a_models_file_past_a_limit(run, tiny_model, tmp_path, name, size, message):
    model = shutil.copytree(tiny_model, tmp_path / "model")
    os.truncate(model / name, size + 1)
    assert message in run("--prompt", "a", model=model, status=2).stderr


def test_results_too_large_to_send_fail_their_item(sheaf, run, tiny_model, tmp_path):
    """The last merged token becomes 1 MiB of text, and is generated 32 times."""
    model = shutil.copytree(tiny_model, tmp_path / "model")
    tokenizer = json.loads((model / "tokenizer.json").read_text())
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    vocabulary["Z" * MIB] = huge = vocabulary.pop("".join(merges.pop()))
    (model / "tokenizer.json").write_text(json.dumps(tokenizer))

    flags = ["--logit-bias", json.dumps({huge: 100}), "--max-tokens", 32]
    run("--prompt", "a", *flags, model=model, status=3)
    assert (
        f"at most {31 * MIB} can be sent" in sheaf.export(tmp_path / "out")[0]["error"]["message"]
    )


def test_a_tag_past_its_limit_is_refused(capped, cluster, tiny_model):
    daemon = cluster.serve()
    submit = ["submit", "--connect", daemon.endpoint, "--model", tiny_model, "--prompt", "a"]
    assert "200 bytes" in capped(*submit, "--tag", "a" * 201, status=2).stderr
    assert daemon.status()["jobs"] == []
