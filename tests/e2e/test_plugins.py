"""--plugin: a rule from a shared library, built against the installed header alone."""

import hashlib
import json
import math
import shutil
import subprocess

import pytest
import sheaf as package
from conftest import MODELS, ROOT, TIMEOUT_SECONDS

pytestmark = pytest.mark.release_only

MODEL = MODELS / "tiny-gpt2"
SHORT = ["--model", MODEL, "--max-tokens", 6, "--ignore-eos", "--threads", 1]

# Forces the tokens FIRST + stride, FIRST + 2 * stride, ..., which it counts in its state. Loading
# it leaves a mark in the folder $MARKS.
COUNTER = """
#include <math.h>
#include <sheaf_plugin.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((constructor)) static void leave_mark(void)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/loaded", getenv("MARKS"));
    fclose(fopen(path, "w"));
}

static void apply(const struct sheaf_step *step, float *scores)
{
    int fault = (int)step->values[1];
    size_t next = FIRST + (size_t)step->values[0] * (1 + *(const size_t *)step->state);
    for (size_t i = 0; i < step->vocabulary_size; i++) {
        scores[i] = i == next ? 0 : -1000;
    }
    scores[(size_t)(step->uniform * 50)] += DRAWS * 2000;
    scores[7] = fault == 1 ? NAN : scores[7];
    if (fault == 2) {
        abort();
    }
}

static void accept(const struct sheaf_step *step, const float *scores, int32_t token, void *state)
{
    ++*(size_t *)state;
}

const struct sheaf_rule sheaf_rule = {
    .version = VERSION,
    .kind = KIND,
    .draws = DRAWS,
    .state_bytes = sizeof(size_t),
    .settings = {{NAME, "count by this", SHEAF_INTEGER, .highest = 9},
                 {"fault", "go wrong", SHEAF_INTEGER, .highest = 2}},
    .apply = apply,
    .accept = accept,
};
"""


def call(*command):
    subprocess.run(command, check=True, capture_output=True, timeout=TIMEOUT_SECONDS)


@pytest.fixture(scope="module")
def prefix(sheaf, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    call("cmake", "--install", sheaf.path.parent, "--prefix", folder, "--component", "sheaf")
    return folder


@pytest.fixture(scope="module")
def build(prefix):
    """Makes a variant of COUNTER, in a folder of its own."""
    source = prefix / "counter.c"
    source.write_text(COUNTER)

    def make(**macros):
        path = prefix / "_".join(["built", *macros, *map(str, macros.values())]) / "counter.so"
        usual = {"FIRST": 100, "VERSION": 1, "KIND": "SHEAF_FILTER", "NAME": '"stride"'}
        usual["DRAWS"] = 0
        if not path.exists():
            path.parent.mkdir()
            flags = [f"-D{name}={value}" for name, value in (usual | macros).items()]
            call("cc", "-shared", "-fPIC", f"-I{prefix}/include", *flags, source, "-o", path)
        return path

    return make


@pytest.fixture(autouse=True)
def mark(tmp_path, monkeypatch):
    monkeypatch.setenv("MARKS", str(tmp_path))
    return tmp_path / "loaded"


def counted(stride, first=100):
    return [first + stride * step for step in range(1, 7)]


def tokens(results):
    return [result["token_ids"] for result in results]


def test_the_example_does_what_it_says(sheaf, prefix, tmp_path):
    source = prefix / "share/sheaf/configs/plugin/recency.c"
    assert len(source.read_text().splitlines()) < 40
    plugin = tmp_path / "recency.so"
    call("cc", "-shared", "-fPIC", "-Wall", "-Werror", f"-I{prefix}/include", source, "-o", plugin)

    flags = ["--temperature", 0, "--max-tokens", 24, "--ignore-eos", "--logprobs", 30]
    flags += ["--sweep", "recency=0,1.5", "--recency-decay", 0.7, "--plugin", plugin]
    plain, penalised = sheaf.run_rows(MODEL, [{"prompt": "Once"}], tmp_path / "job", *flags)

    # The log-probabilities are the model's own, and 30 hold more than can have a penalty.
    chosen = penalised["token_ids"]
    departures = 0
    for position, alternatives in enumerate(penalised["top_logprobs"]):
        scores = {entry["id"]: entry["logprob"] for entry in alternatives}
        departures += max(scores, key=scores.get) != chosen[position]
        for earlier in range(position):
            penalty = 1.5 * 0.7 ** (position - 1 - earlier)
            scores[chosen[earlier]] = scores.get(chosen[earlier], -math.inf) - penalty
        assert max(scores, key=scores.get) == chosen[position]
    assert departures > 0
    assert plain["token_ids"] != chosen


def test_settings_come_from_job_files_flags_and_rows(sheaf, build, tmp_path):
    shutil.copy(build(), tmp_path)
    (tmp_path / "rows.csv").write_text("prompt,settings.stride\na,\nb,5\n")
    job = tmp_path / "job.cfg"
    job.write_text('stride = 2; order = ["stride"]; prompts = "rows.csv"; plugin = "counter.so";')

    sheaf("run", job, *SHORT, "--stride", 3, "--draft-ngram", 1, "--out", tmp_path / "job")
    assert tokens(sheaf.export(tmp_path / "job")) == [counted(3), counted(5)]

    explained = json.loads(sheaf("explain", job, *SHORT, "--json").stdout)
    assert explained["steps"][-1]["name"] == "stride"

    assert "count by this (from 0 to 9; default 0)" in sheaf("run", job, "--help").stdout
    refused = sheaf("check", job, *SHORT, "--stride", 10, status=2)
    assert "stride must be a whole number from 0 to 9" in refused.stderr
    refused = sheaf("check", job, *SHORT, "--stride", 0, "--fault", 1, status=2)
    assert "fault has no effect without stride" in refused.stderr


def test_each_beam_has_its_state_and_constraints_hold(sheaf, build, tmp_path):
    rows = [{"prompt": "a", "settings": {"num_beams": 3}}]
    rows += [{"prompt": "a", "settings": {"regex": "[0-9]{1,3}"}}]
    flags = ["--plugin", build(KIND="SHEAF_PENALTY"), "--stride", 2, "--max-tokens", 6]
    beams, constrained = sheaf.run_rows(MODEL, rows, tmp_path / "job", *flags)
    assert beams["token_ids"] == counted(2)
    assert constrained["text"].isdigit()


def test_a_rule_that_draws_follows_the_seed(sheaf, build, tmp_path):
    flags = [*SHORT[2:], "--plugin", build(DRAWS=1), "--stride", 1, "--sweep", "seed=1,2"]
    flags += ["--top-k", 1, "--order", "stride", "--order", "top_k"]
    one, other = tokens(sheaf.run_rows(MODEL, [{"prompt": "a"}], tmp_path / "job", *flags))
    assert one != other
    assert len(set(one)) > 1 and max(one + other) < 50
    sheaf("verify", tmp_path / "job", "--plugin", build(DRAWS=1), "--max-batch", 1)


def test_a_changed_file_computes_only_what_used_it(sheaf, build, tmp_path):
    out = tmp_path / "job"
    flags = [*SHORT[2:], "--sweep", "stride=0,2", "--plugin", build()]
    before = sheaf.run_rows(MODEL, [{"prompt": "a"}], out, *flags)

    other = ["--out", out, "--plugin", build(FIRST=200)]
    assert "is not the file that it began with" in sheaf("run", *other, status=2).stderr
    assert "is not the job's" in sheaf("verify", *other[1:], status=2).stderr

    assert "keeps 1 result and computes 1" in sheaf("run", *other, "--update").stderr
    assert tokens(sheaf.export(out)) == [before[0]["token_ids"], counted(2, first=200)]


def test_a_stored_job_never_runs_its_code(sheaf, build, mark, tmp_path, read_results):
    out = tmp_path / "job"
    plugin = shutil.copy(build(), tmp_path)
    flags = [*SHORT[2:], "--plugin", plugin, "--stride", 2]
    results = sheaf.run_rows(MODEL, [{"prompt": "a"}], out, *flags)
    mark.unlink()

    header, _ = read_results(out / "results.pb")
    assert header.format_version == 3
    assert header.seal.plugin.sha256 == hashlib.sha256(build().read_bytes()).hexdigest()

    for command in [["verify"], ["explain", "--out"], ["run", "--n", 2, "--update", "--out"]]:
        assert "give its path as --plugin" in sheaf(*command, out, status=2).stderr
    sheaf("check", "--out", out, "--plugin", plugin)
    assert not mark.exists()

    (tmp_path / "counter.so").unlink()
    (out / "job.db").write_bytes(b"damaged" * 1000)
    sheaf("run", "--out", out)
    assert sheaf.export(out) == sheaf.export(out / "results.pb") == results
    assert '"stride":2' in sheaf("status", out).stdout
    sheaf("report", out)

    assert "give its path as --plugin" in sheaf("run", "--out", out, "--n", 2, status=2).stderr
    assert sheaf.status(out)["state"] == "complete"
    assert not mark.exists()
    sheaf("run", "--out", out, "--n", 2, "--plugin", build())
    sheaf("verify", out, "--plugin", build())


def test_a_daemon_loads_only_from_its_folder(sheaf, cluster, build, mark, tmp_path):
    folder = tmp_path / "plugins"
    folder.mkdir()
    first = shutil.copy(build(), folder / "first.so")
    second = shutil.copy(build(FIRST=200), folder / "second.so")
    (folder / "link.so").symlink_to(build())
    daemon = cluster.serve("--plugin-dir", folder)
    job = [*SHORT[:5], "--prompt", "a", "--stride", 2]

    for outside in [build(), folder / "link.so"]:
        refused = daemon("submit", *job, "--plugin", outside, status=2)
        assert "--plugin-dir has no file of that name" in refused.stderr
    impostor = shutil.copy(second, tmp_path / "first.so")
    assert "is not the job's" in daemon("submit", *job, "--plugin", impostor, status=2).stderr

    ids = [daemon.submit(*job, "--plugin", plugin) for plugin in (first, second)]
    daemon.worker().await_log("only from its --plugin-dir")
    daemon.worker("--plugin-dir", tmp_path).await_log("is not the job's")
    assert not mark.exists()

    daemon.worker("--plugin-dir", folder)
    for job_id, start in zip(ids, (100, 200), strict=True):
        daemon.wait(job_id)
        daemon("fetch", job_id, "--out", tmp_path / job_id)
        assert tokens(sheaf.export(tmp_path / job_id)) == [counted(2, start)]


def test_faults_are_named(sheaf, build, tmp_path):
    rows = [{"prompt": "a", "settings": {"fault": 1}}, {"prompt": "a"}]
    rows += [{"prompt": "a", "settings": {"plugin": str(build())}}]
    flags = [*SHORT[2:], "--plugin", build(), "--stride", 1]
    bad, good, naming = sheaf.run_rows(MODEL, rows, tmp_path / "job", *flags, status=3)
    assert "the plug-in's rule stride left a score NaN" in bad["error"]["message"]
    assert good["token_ids"] == counted(1)
    assert 'unknown setting "plugin"' in naming["error"]["message"]

    crashed = sheaf("run", *SHORT[:2], "--prompt", "a", *flags, "--fault", 2, status=1)
    assert "the code of the plug-in counter.so crashed" in crashed.stderr


def test_bad_files_are_refused(sheaf, build, mark, tmp_path):
    cut = tmp_path / "cut.so"
    cut.write_bytes(build().read_bytes()[:5000])
    for plugin, cause in [
        (build(VERSION=7), "built for version 7 of the interface"),
        (build(NAME='"top_p"'), "top_p has the name of a built-in one"),
        (build(NAME='"workers"'), "workers has the name of one of Sheaf's flags"),
        (ROOT / "README.md", "not a 64-bit shared library"),
        (cut, "is cut short"),
    ]:
        assert cause in sheaf("run", *SHORT, "--prompt", "a", "--plugin", plugin, status=2).stderr
    assert not mark.exists()


def test_python_passes_a_plugin_and_its_settings(sheaf, build, monkeypatch):
    monkeypatch.setenv("SHEAF", str(sheaf.path))
    options = {"model": MODEL, "prompts": ["a"], "max_tokens": 6, "progress": False}
    job = package.run(**options, stride=4, plugin=build())
    assert [result.token_ids for result in job.results()] == [counted(4)]

    with pytest.raises(package.SheafError, match='did you mean "stride"'):
        package.run(**options, strid=4, plugin=build())
