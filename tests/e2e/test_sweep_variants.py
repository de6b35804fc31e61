"""Sweeps over models, templates and system messages. Jobs of their own are the reference."""

import csv
import io
import itertools
import json
import shutil

import pytest
import sheaf as package
from files import MODELS, write_rows

RAW = MODELS / "tiny-gpt2-small"
TEMPLATES = {"terse": "Q: {question}, please\nA:", "hinted": "Given {hint}, answer {question}"}
TEMPERATURES = [0, 0.7, 1.3]
ROWS = [
    {"id": "a", "question": "what is the sea", "hint": "water"},
    {"id": "b", "question": "who is there", "hint": "a long list of the names"},
    {"id": "c", "question": "why, with no hint"},
]
SOME_FAILED = 3


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """Unlike RAW in its token ids, context, end tokens and sampling, and tuned for chat."""
    folder = shutil.copytree(MODELS / "tiny-llama", tmp_path_factory.mktemp("m") / "tiny-instruct")
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    ids = tokenizer["model"]["vocab"]
    tokenizer["model"]["vocab"] = {text: 501 - i if i < 502 else i for text, i in ids.items()}
    template = "{% for m in messages %}[{{ m.role }}{{ mark }}] {{ m.content }}\n{% endfor %}[bot]"
    sampling = {"do_sample": True, "temperature": 0.5, "top_k": 7}

    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": template}))
    ends = {"eos_token_id": [502, *range(0, 500, 25)]}
    (folder / "generation_config.json").write_text(json.dumps(sampling | ends))
    return folder


def job(folder, rows=ROWS):
    prompts = write_rows(folder.with_name("rows.jsonl"), rows)
    return ["--prompts", prompts, "--max-tokens", 8, "--logprobs", 2, "--out", folder]


def sweep(**axes):
    """Templates and system messages as JSON, and other values between commas."""
    return [
        f"--sweep={name}="
        + (json.dumps(values) if name in ("template", "system") else ",".join(map(str, values)))
        for name, values in axes.items()
    ]


def at(results, point):
    """Everything in a point's results but what names the point."""
    names = ("point", "model", "system")
    found = [result for result in results if result["point"] == point]
    return [{key: value for key, value in one.items() if key not in names} for one in found]


def alone(sheaf, folder, *flags, rows=ROWS):
    assert sheaf("run", *job(folder, rows), *flags, status=None).returncode in (0, SOME_FAILED)
    return at(sheaf.export(folder), "default")


@pytest.fixture(scope="module")
def axes(tuned):
    return sweep(model=[RAW, tuned], template=TEMPLATES, temperature=TEMPERATURES)


@pytest.fixture(scope="module")
def whole(sheaf, axes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole") / "job"
    sheaf("run", *job(folder), *axes, status=SOME_FAILED)
    return folder


def test_one_job_gives_the_bits_of_twelve(sheaf, whole, tuned, tmp_path):
    results = sheaf.export(whole)
    assert len(results) == 12 * len(ROWS)

    for i, (model, name, heat) in enumerate(
        itertools.product([RAW, tuned], TEMPLATES, TEMPERATURES)
    ):
        flags = ["--model", model, "--template", TEMPLATES[name], "--temperature", heat]
        point = f"model={model.name},template={name},temperature={heat}"
        assert at(results, point) == alone(sheaf, tmp_path / str(i), *flags), point

    failed = {(one["id"], one["point"].split(",")[1]) for one in results if one["error"]}
    assert failed == {("c", "template=hinted")}


def test_each_model_keeps_its_own_sampling_and_a_point_its_own_chat(sheaf, tuned, tmp_path):
    (tmp_path / "kind.txt").write_text("Be kind, and brief.\n")
    (tmp_path / "job.cfg").write_text(f"""
        model = "{tuned}";  template = "{{tone}}: {{question}}";
        sweep = {{ points = (
            {{ name = "base"; model = "{RAW}"; tone = "{{x}}"; }},
            {{ name = "raw"; chat = false; tone = ""; }},
            {{ name = "marked"; chat_template_kwargs = {{ mark = "!"; }}; tone = 1; }},
            {{ name = "chat"; grid = {{ system = ["off", "@kind.txt"]; tone = ["dry"]; }}; }} ); }};
    """)
    sheaf("run", tmp_path / "job.cfg", *job(tmp_path / "job"))
    results = sheaf.export(tmp_path / "job")

    jobs = {
        "base": ["{{x}}", "--model", RAW],
        "raw": ["", "--chat=false"],
        "marked": ["1", "--chat-template-kwargs", '{"mark": "!"}'],
        "chat,system=off,tone=dry": ["dry"],
        "chat,system=kind,tone=dry": ["dry", "--system", "Be kind, and brief."],
    }
    for i, (point, (tone, *flags)) in enumerate(jobs.items()):
        flags += ["--template", tone + ": {question}"] + ["--model", tuned] * (i > 0)
        assert at(results, point) == alone(sheaf, tmp_path / str(i), *flags), point
    assert [one["system"] for one in results[:5]] == [None] * 4 + ["Be kind, and brief."]

    digest = sheaf.status(tmp_path / "job")["digest"]
    sheaf("run", "--out", tmp_path / "job")
    assert sheaf.status(tmp_path / "job")["digest"] == digest


def test_exports_show_each_points_prompt_and_model(sheaf, whole, tuned, read_results):
    prompts = ["Q: what is the sea, please\nA:", "Given water, answer what is the sea"]
    expected = list(itertools.product([RAW.name, tuned.name], prompts))

    def first_row(format_name):
        lines = sheaf.export_bytes(whole, "--format", format_name).splitlines()
        return [json.loads(line) for line in lines[:12:3]]

    table = sheaf.export_bytes(whole, "--format", "csv").decode("utf-8-sig")
    for rows in (first_row("jsonl"), list(csv.DictReader(io.StringIO(table)))[:12:3]):
        assert [(row["model"], row["prompt"]) for row in rows] == expected
    assert sheaf.export(whole / "results.pb") == sheaf.export(whole)

    bodies = [line["response"]["body"] for line in first_row("openai")]
    assert [(body["model"], body["object"]) for body in bodies[1:3]] == [
        (RAW.name, "text_completion"),
        (tuned.name, "chat.completion"),
    ]
    scored = first_row("continuations")
    assert [row["prompt"] for row in scored[:2]] == prompts
    assert [row["messages"][0]["content"] for row in scored[2:]] == prompts

    header, results = read_results(whole / "results.pb")
    assert header.format_version == 3
    assert [(one.model, one.prompt.decode()) for one in results[:12:3]] == expected


def test_check_explain_and_verify_see_each_point(sheaf, whole, tuned, tmp_path):
    results = sheaf.export(whole)
    checked = sheaf("check", "--out", whole, "--json", "--show", 1, status=None)
    shown = json.loads(checked.stdout)["prompts"]
    assert [(one["point"], len(one["token_ids"])) for one in shown] == [
        (one["point"], one["prompt_tokens"]) for one in results[:12:3]
    ]

    last = results[11]
    explained = sheaf("explain", "--out", whole, "--point", last["point"], "--json")
    assert json.loads(explained.stdout)["chosen"] == last["token_ids"][0]
    sheaf("verify", whole, "--model", shutil.copytree(tuned, tmp_path / "moved"))


def test_a_plain_job_grows_into_the_sweep(sheaf, whole, tuned, tmp_path, read_results):
    folder = tmp_path / "job"
    flags = ["--model", tuned, "--template", TEMPLATES["terse"], "--temperature", 0.7]
    sheaf("run", *job(folder), *flags)
    assert read_results(folder / "results.pb")[0].format_version == 2

    axes = sweep(model=[RAW, tuned], template={"terse": TEMPLATES["terse"]}, temperature=[0.7])
    sheaf("run", "--out", folder, *axes)
    more = sweep(template=TEMPLATES, temperature=TEMPERATURES)
    sheaf("run", "--out", folder, *more, status=SOME_FAILED)
    assert sheaf.status(folder)["digest"] == sheaf.status(whole)["digest"]

    edited = sweep(template=TEMPLATES | {"hinted": "{hint}?"})
    assert "template is not what it was" in sheaf("run", "--out", folder, *edited, status=2).stderr


def test_an_update_computes_only_what_is_new(sheaf, whole, axes, tuned, tmp_path):
    folder = tmp_path / "job"
    first = sweep(template=["{question}!", TEMPLATES["terse"]], temperature=TEMPERATURES)
    sheaf("run", *job(folder), "--model", tuned, *first)

    done = sheaf("run", *job(folder), *axes, "--update", status=SOME_FAILED)
    assert "keeps 9 results and computes 27" in done.stderr
    assert sheaf.export(folder) == sheaf.export(whole)


def test_the_store_is_healed_from_the_results(sheaf, whole, tmp_path):
    folder = shutil.copytree(whole, tmp_path / "job")
    (folder / "job.db").write_bytes(b"damaged" * 1000)
    done = sheaf("run", "--out", folder, status=SOME_FAILED)
    assert "rebuilt with 36 of its 36" in done.stderr
    assert sheaf.export(folder) == sheaf.export(whole)


def test_a_daemon_runs_it_if_every_model_is_allowed(sheaf, cluster, whole, axes, tuned, tmp_path):
    roots = (MODELS, tuned)
    daemon = cluster.serve(roots=roots)
    outside = sweep(model=[RAW, shutil.copytree(RAW, tmp_path / "outside")])
    refused = daemon("submit", "--prompt", "Hi", *outside, status=2)
    assert "outside every --model-root" in refused.stderr

    confined = daemon.worker()
    name = daemon.submit(*job(tmp_path / "job"), *axes)
    confined.await_log("tiny-instruct is outside every --model-root")
    daemon.worker(roots=roots)
    daemon.wait(name)
    daemon("fetch", name, "--out", tmp_path / "job", status=None)
    assert sheaf.export(tmp_path / "job") == sheaf.export(whole)


def test_python_takes_named_texts_and_paths(sheaf, whole, tuned, tmp_path, monkeypatch):
    monkeypatch.setenv("SHEAF", str(sheaf.path))
    (tmp_path / "terse.txt").write_text(TEMPLATES["terse"] + "\n")
    templates = [tmp_path / "terse.txt", {"hinted": TEMPLATES["hinted"]}]
    axes = {"model": [RAW, tuned], "template": templates, "temperature": TEMPERATURES}
    with pytest.warns(package.FailedRowsWarning):
        package.run(prompts=ROWS, sweep=axes, max_tokens=8, logprobs=2, out=tmp_path / "job")
    assert sheaf.export(tmp_path / "job") == sheaf.export(whole)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--sweep", "template=Well, {prompt}"], "a text may hold commas"),
        (["--sweep", 'template=["{prompt}", "plain"]'], "it names no field"),
        (["--sweep", 'system=off,"Hi"'], "chat template"),
        (["--template", "{tone}", "--sweep", "tone=a,b"], "once its variables are filled in"),
        (["--template", "{tone} {prompt}", "--sweep", "tune=a,b"], 'unknown setting "tune"'),
        (["--sweep", "precision=f32,int8"], "precision belongs to the whole job"),
        (["--sweep", "model=a,b"], "a flag gives it too"),
        (sweep(system=[str(i) for i in range(65)]), "at most 64 combinations"),
    ],
)
def test_refusals(sheaf, flags, message):
    assert message in sheaf("check", "--model", RAW, "--prompt", "Hi", *flags, status=2).stderr
