"""Sweeps: their points, their results, how they grow, and what they refuse."""

import json
import os
from collections import defaultdict

import pytest
from files import write_rows

PROMPTS = ["The quick brown fox jumps over the lazy dog, and then it runs far away", "Once upon"]


@pytest.fixture
def job(tmp_path, tiny_model):
    """A function from the text of a job file, which starts on line 2, to its path."""

    def write(text="", rows=None):
        rows = rows or [{"prompt": prompt} for prompt in PROMPTS]
        write_rows(tmp_path / "rows.jsonl", rows)
        path = tmp_path / "job.cfg"
        path.write_text(f'model = "{tiny_model}"; prompts = "rows.jsonl"; max_tokens = 6;\n{text}')
        return path

    return write


def run(sheaf, path, out, *flags, **options):
    return sheaf("run", path, "--out", out, "--threads", 1, *flags, **options)


def by_point(results):
    points = defaultdict(list)
    for result in results:
        points[result.pop("point")].append(result)
    return points


def test_each_point_equals_a_job_of_its_own(sheaf, job, tmp_path, tiny_small_model):
    (tmp_path / "tiny-gpt2-small").symlink_to(tiny_small_model)
    path = job("""sweep = {
        grid = { seed = [1, 2]; };
        points = (
          { name = "guided"; negative_prompt = "No"; grid = { guidance_scale = [1, 1.5]; }; },
          { name = "beam"; n = 2; num_beams = 3; },
          { name = "search"; penalty_alpha = 0.6; top_k = 4; },
          { name = "cd"; temperature = 0; amateur_model = "tiny-gpt2-small"; },
          { name = "fast"; temperature = 0; draft_tokens = 2;
            grid = { draft_model = ["off", "tiny-gpt2-small"]; }; } ); };""")
    guided = ["--guidance-scale", 1.5, "--negative-prompt", "No"]
    alone = {
        "guided,guidance_scale=1,seed=1": ["--seed", 1],
        "guided,guidance_scale=1,seed=2": ["--seed", 2],
        "guided,guidance_scale=1.5,seed=1": ["--seed", 1, *guided],
        "guided,guidance_scale=1.5,seed=2": ["--seed", 2, *guided],
        "beam": ["--n", 2, "--num-beams", 3],
        "search": ["--penalty-alpha", 0.6, "--top-k", 4],
        "cd": ["--temperature", 0, "--amateur-model", tiny_small_model],
        "fast,draft_model=off": ["--temperature", 0],
        "fast,draft_model=tiny-gpt2-small": ["--temperature", 0],
    }
    run(sheaf, path, tmp_path / "all")
    points = by_point(sheaf.export(tmp_path / "all"))
    assert list(points) == list(alone)
    assert str(tiny_small_model) in sheaf("pull", path).stdout.split()
    sheaf("verify", tmp_path / "all", "--threads", 1)

    header = sheaf.status(tmp_path / "all")["header"]["points"]
    assert (header[2]["group"], header[2]["swept"]) == (
        "guided",
        {"guidance_scale": 1.5, "seed": 1},
    )
    assert (header[4]["group"], header[4]["swept"]) == ("beam", {})

    for number, (name, flags) in enumerate(alone.items()):
        run(sheaf, job(), tmp_path / str(number), *flags)
        assert points[name] == by_point(sheaf.export(tmp_path / str(number)))["default"], name


@pytest.mark.parametrize(
    ("text", "flags", "names"),
    [
        ("", ["--sweep=top-p=0.50, 1.0"], ["top_p=0.5", "top_p=1"]),
        ("temperature = 0;", ["--sweep=seed=1,2"], ["default"]),
        ("top_k = 5;", ["--sweep=top_k=off,2"], ["top_k=0", "top_k=2"]),
        (
            "",
            ["--sweep=seed=1,2", "--sweep=temperature=0,1"],
            ["temperature=0", "seed=1,temperature=1", "seed=2,temperature=1"],
        ),
        (
            "",
            ["--sweep=num_beams=1,2", "--sweep=length_penalty=1,2"],
            ["num_beams=1", "num_beams=2,length_penalty=1", "num_beams=2,length_penalty=2"],
        ),
        (
            "",
            [r'--sweep=stop=off,\n,",",["a","b"],["off"]'],
            ["stop=off", r'stop="\n"', 'stop=","', 'stop=["a","b"]', 'stop="off"'],
        ),
        (
            "",
            [r'--sweep=regex=a{1,2},[,(]b,(c,|\)),d\,,"e,"'],
            [f"regex={json.dumps(text)}" for text in ["a{1,2}", "[,(]b", r"(c,|\))", r"d\,", "e,"]],
        ),
        (
            "",
            ['--sweep=logit_bias={"1":2,"3":4},off'],
            ['logit_bias={"1":2.0,"3":4.0}', "logit_bias=off"],
        ),
        (
            "sweep = { grid = { seed = [1, 2]; top_k = [2, 3]; }; };",
            ["--top-k=7", "--sweep=seed=5,6"],
            ["seed=5,top_k=7", "seed=6,top_k=7"],
        ),
    ],
)
def test_names(sheaf, job, text, flags, names):
    report = json.loads(sheaf("check", job(text), *flags, "--json").stdout)
    assert [point["name"] for point in report["points"]] == names


def grid(text):
    return f"sweep = {{\ngrid = {{ {text} }}; }};"


def point(text, rest=""):
    return f'sweep = {{ points = ( {{ name = "a";\n{text} }} );\n{rest} }};'


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (grid("temprature = [1];"), [], 'cfg:3: unknown setting "temprature"; did you mean "temp'),
        (grid("top_p = [0.5, 2];"), [], "cfg:3: top_p must be"),
        (grid("top_p = [1, 1.0];"), [], "cfg:3: top_p has the value 1.0 twice"),
        (grid("top_p = 0.5;"), [], "cfg:3: top_p in a grid needs a list"),
        (grid("limit = [1];"), [], "cfg:3: limit belongs to the whole job"),
        (grid("max_tokens = [1];"), [], "cfg:3: max_tokens is swept, but the job gives it too"),
        (point("n = 2;", "grid = { n = [1]; };"), [], "cfg:4: n is swept, but the point a gives"),
        (point("grid = { n = [2]; };"), ["--sweep=n=1"], "--sweep: n is swept, but the point a"),
        (point("num_beams = 2; top_k = 3;"), [], "cfg:3: point a: top_k has no effect with beam"),
        ("top_p = 0.5;", ["--sweep=num_beams=1,2"], "cfg:2: point num_beams=2: top_p has no eff"),
        ("length_penalty = 2;", ["--sweep=seed=1,2"], "cfg:2: point seed=1: length_penalty has no"),
        (point("stop_token_ids = [999];"), [], "point a: stop_token_ids has 999"),
        (point('}, { name = "a";'), [], "cfg:3: two points are called a"),
        (point("}, { top_k = 2;"), [], "cfg:3: a point is a group with a name"),
        (point('}, { name = "a,b";'), [], "cfg:3: a point's name must"),
        ("sweep = { grids = {}; };", [], 'did you mean "grid"'),
        ("", ["--sweep=top_k"], "--sweep takes a setting and its values"),
        ("", ["--sweep=top_k=1,"], "--sweep top_k: a value is empty"),
        ("", ['--sweep=stop=["a"'], "--sweep stop: a value that starts with [ must be JSON"),
        ("", ["--sweep=n=1", "--sweep=n=2"], "--sweep n: it is given twice"),
        ("", ["--sweep=n=1,2", "--n=2"], "n is swept, but the job gives it too"),
    ],
)
def test_refusals(sheaf, job, tmp_path, text, flags, message):
    assert message in run(sheaf, job(text), tmp_path / "out", *flags, status=2).stderr
    assert not (tmp_path / "out").exists()


def test_a_huge_sweep_is_refused_at_once(sheaf, job):
    values = ",".join(map(str, range(1, 10001)))
    axes = [f"--sweep={name}={values}" for name in ["seed", "top_k", "n"]]
    cpu_seconds = os.times().children_user
    assert (
        "1000000000000 points, and the limit is 4096" in sheaf("run", job(), *axes, status=2).stderr
    )
    assert os.times().children_user - cpu_seconds < 5


def test_a_row_cannot_have_a_swept_setting(sheaf, job, tmp_path):
    path = job(
        rows=[{"prompt": "a", "settings": {"n": 1}}, {"prompt": "b", "settings": {"top_k": 2}}]
    )
    run(sheaf, path, tmp_path / "out", "--sweep=top_k=3,4", status=3)
    errors = [result["error"] for result in sheaf.export(tmp_path / "out")]
    message = "line 2: the job sweeps top_k, so a row cannot have its own"
    assert errors == [None] * 2 + [{"code": "bad_setting", "message": message}] * 2

    run(sheaf, path, tmp_path / "plain")
    refused = run(sheaf, path, tmp_path / "plain", "--sweep=top_k=0,4", status=2)
    assert "line 2 has its own top_k" in refused.stderr


def test_growth_computes_only_what_is_new(sheaf, job, tmp_path):
    path = job(rows=[{"prompt": "One"}, {"prompt": ""}, {"prompt": "Three"}])
    out = tmp_path / "grown"
    last = ["--sweep=temperature=0,0.5,1", "--sweep=seed=4,0", "--n=2"]
    stages = [
        ["--limit=2"],
        ["--limit=2", "--sweep=temperature=0,1"],
        ["--limit=2", "--sweep=temperature=0,0.5,1"],
        last,
    ]

    def timings():
        results = sheaf.export(out, "--provenance")
        return {result["provenance"]["seconds"] for result in results if not result["error"]}

    before = set()
    for flags in stages:
        run(sheaf, path, out, *flags, status=3)
        after = timings()
        assert before < after
        before = after

    grown = sheaf.status(out)
    assert [point["name"] for point in grown["header"]["points"]] == [
        "temperature=1,seed=0",
        "temperature=0",
        "temperature=0.5,seed=0",
        "temperature=0.5,seed=4",
        "temperature=1,seed=4",
    ]
    run(sheaf, path, tmp_path / "fresh", *last, status=3)
    assert grown["digest"] == sheaf.status(tmp_path / "fresh")["digest"]
    assert by_point(sheaf.export(out)) == by_point(sheaf.export(tmp_path / "fresh"))
    sheaf("verify", out, "--threads", 1)

    lost = run(sheaf, path, out, "--sweep=temperature=0,1", *last[1:], status=2)
    assert "it had the point temperature=0.5,seed=0" in lost.stderr
    changed = run(sheaf, path, out, *last, "--top-k=9", status=2)
    assert "top_k was 0 and is now 9 at the point temperature=1,seed=0" in changed.stderr


@pytest.mark.parametrize("workers", [1, 2])
def test_points_share_their_prompts_prefill(sheaf, job, tmp_path, workers):
    rows = [{"prompt_token_ids": [row] + list(range(64))} for row in range(40)]
    flags = ["--sweep=top_k=2,3,4,5,6,7,8", "--workers", workers, "--max-batch=16"]
    run(sheaf, job(rows=rows), tmp_path / "out", *flags)

    results = sheaf.export(tmp_path / "out", "--provenance")
    computed = [result for result in results if result["provenance"]["cached_tokens"] < 64]
    # The last few rows may be split, so that all workers end together.
    assert len(computed) <= len(rows) + 4 * (workers - 1)


def test_printed_text_and_explain_name_the_point(sheaf, job):
    path = job(grid("top_k = [2, 3]; seed = [1];"))
    assert "[1, top_k=3,seed=1] Once upon\n" in sheaf("run", path, "--threads", 1).stdout

    swept = sheaf("explain", path, "--point", "top_k=3", "--threads", 1).stdout
    assert "unknown point" in sheaf("explain", path, "--point", "top_k=4", status=2).stderr
    assert swept == sheaf("explain", job(), "--top-k=3", "--seed=1", "--threads", 1).stdout


def test_a_daemon_runs_the_same_sweep(sheaf, cluster, job, tmp_path, tiny_small_model):
    path = job(point('grid = { stop = ["off", ["off"]]; };'))
    flags = ["--sweep", f"amateur_model=off,{tiny_small_model}", "--contrastive-beta=1"]
    run(sheaf, path, tmp_path / "local", *flags)

    daemon = cluster.serve()
    daemon.worker()
    job_id = daemon.submit(path, *flags)
    daemon.wait(job_id)
    daemon("fetch", job_id, "--out", tmp_path / "fetched")
    assert len(by_point(sheaf.export(tmp_path / "local"))) == 4
    assert sheaf.export(tmp_path / "fetched") == sheaf.export(tmp_path / "local")
