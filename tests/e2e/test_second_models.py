"""Jobs with several models: an amateur or a drafter, named by the job or by its rows."""

import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

SETTINGS = ["amateur_model", "draft_model"]
TOKENIZER_SIZE = 503


class Project:
    """A folder with job.cfg, the models `big` and `small`, and prompts in data/."""

    def __init__(self, sheaf, folder):
        self.sheaf = sheaf
        self.folder = folder

    def write(self, rows, **settings):
        keys = {"model": "big", "prompts": "data/rows.jsonl", "out": "job", "max_tokens": 8}
        lines = [f"{key} = {json.dumps(value)};\n" for key, value in (keys | settings).items()]
        (self.folder / "job.cfg").write_text("".join(lines))
        lines = [json.dumps({"prompt": "Once upon a time"} | row) + "\n" for row in rows]
        (self.folder / "data" / "rows.jsonl").write_text("".join(lines))

    def run(self, *flags, status=0):
        return self.sheaf("run", self.folder / "job.cfg", *flags, status=status).stderr

    def run_afresh(self, rows, status=0, **settings):
        shutil.rmtree(self.folder / "job", ignore_errors=True)
        self.write(rows, **settings)
        self.run(status=status)
        return self.results()

    def results(self):
        return self.sheaf.export(self.folder / "job")

    def status(self):
        return self.sheaf.status(self.folder / "job")

    def copy(self, name, to):
        shutil.copytree(self.folder / name, self.folder / to)

    def edit(self, file, change):
        path = self.folder / file
        contents = json.loads(path.read_text())
        change(contents)
        path.write_text(json.dumps(contents))

    def alter(self, name, epsilon=1e-4):
        self.edit(f"{name}/config.json", lambda config: config.update(layer_norm_epsilon=epsilon))

    def swap_two_tokens(self, name):
        def swap(tokenizer):
            vocabulary = tokenizer["model"]["vocab"]
            vocabulary["a"], vocabulary["b"] = vocabulary["b"], vocabulary["a"]

        self.edit(f"{name}/tokenizer.json", swap)

    def pad(self, name):
        """Adds ids past the tokenizer's, which the model likes better than the others."""
        path = self.folder / name / "model.safetensors"
        tensors = load_file(path)
        [key] = [key for key in tensors if key.endswith("wte.weight")]
        tensors[key] = np.concatenate([tensors[key], 2 * tensors[key][:200]])
        save_file(tensors, path)
        self.edit(f"{name}/config.json", lambda config: config.update(vocab_size=len(tensors[key])))


@pytest.fixture
def project(sheaf, tiny_model, tiny_small_model, tmp_path):
    folder = tmp_path / "project"
    shutil.copytree(tiny_model, folder / "big")
    shutil.copytree(tiny_small_model, folder / "small")
    (folder / "data").mkdir()
    return Project(sheaf, folder)


def naming(setting, name):
    return {"settings": {setting: name}}


def test_a_model_is_sealed_once_whatever_it_is_called(project):
    project.copy("small", "twin")
    rows = [{}, naming("amateur_model", "../twin"), naming("draft_model", "../big")]
    project.run_afresh(rows, amateur_model="small", draft_model="./small/")

    big, small = project.status()["header"]["seal"]["models"]
    assert (big["row_names"], small["row_names"]) == (["../big"], ["../twin"])
    assert small["job_names"] == [str(project.folder / "small")]


def test_a_rows_folder_is_beside_the_prompt_file(project):
    project.copy("big", "data/small")
    rows = [{}, naming("amateur_model", "small"), naming("amateur_model", "../small")]
    options = {"temperature": 0, "contrastive_form": "ratio", "contrastive_alpha": 0}
    by_job, by_itself, by_row = project.run_afresh(rows, amateur_model="small", **options)

    # Against itself, a model gives every token the same score, and the lowest id wins.
    assert by_itself["token_ids"] == [0] * 8
    assert by_job["token_ids"] == by_row["token_ids"] != by_itself["token_ids"]


def test_the_working_folder_never_stands_in(project, sheaf):
    project.write([naming("amateur_model", "small")])
    done = sheaf("run", "job.cfg", cwd=project.folder, status=2)
    assert "line 1: settings: amateur_model: small is in the working folder" in done.stderr

    project.copy("small", "data/third")
    project.write([{}], draft_model="third")
    done = sheaf("run", "../job.cfg", cwd=project.folder / "data", status=2)
    assert "draft_model: third is in the working folder" in done.stderr


def test_results_do_not_depend_on_where_the_job_is(project, sheaf, tmp_path):
    rows = [{}, naming("amateur_model", "../big")]
    expected = project.run_afresh(rows, amateur_model="small")
    digest = project.status()["digest"]
    assert [result["settings"]["amateur_model"] for result in expected] == ["small", "../big"]

    project.folder = project.folder.rename(tmp_path / "moved")
    assert "nothing is left" in project.run()

    shutil.rmtree(project.folder / "job")
    sheaf("run", "../job.cfg", "--amateur-model", "../small/", cwd=project.folder / "data")
    assert (project.results(), project.status()["digest"]) == (expected, digest)


def test_a_drafter_leaves_no_trace_in_results(project):
    expected = project.run_afresh([{}, {}])
    digest = project.status()["digest"]

    row = {"settings": {"draft_model": "../small", "draft_tokens": 2}}
    assert project.run_afresh([{}, row]) == expected
    assert project.run_afresh([{}, {}], draft_model="small") == expected
    assert project.status()["digest"] == digest


@pytest.mark.parametrize("setting", SETTINGS)
def test_another_tokenizer_is_refused_before_any_work(project, setting):
    project.swap_two_tokens("small")
    project.write([{}], **{setting: "small"})

    assert f"{setting}: small: its tokenizer differs from that of model" in project.run(status=2)
    assert not (project.folder / "job").exists()


@pytest.mark.parametrize("setting", SETTINGS)
def test_an_unusable_model_fails_the_rows_that_name_it(project, setting):
    project.swap_two_tokens("small")
    rows = [naming(setting, "../small"), {}, naming(setting, "../later")]
    other, good, missing = project.run_afresh(rows, status=3)

    assert other["error"]["code"] == missing["error"]["code"] == "bad_setting"
    assert f"line 1: settings: {setting}: ../small: its tokenizer" in other["error"]["message"]
    assert "no such folder" in missing["error"]["message"]
    assert good["error"] is None

    project.copy("big", "later")
    project.run("--retry-failed", status=3)
    assert [result["error"] is None for result in project.results()] == [False, True, True]


def test_new_rows_may_bring_a_new_model(project):
    rows = [{}, naming("amateur_model", "../small")]
    expected = project.run_afresh(rows)

    project.run_afresh(rows[:1])
    project.write(rows)
    project.run()
    assert project.results() == expected


@pytest.mark.parametrize("is_in_row", [False, True])
def test_a_changed_second_model_is_refused(project, is_in_row):
    if is_in_row:
        project.run_afresh([naming("amateur_model", "../small")])
    else:
        project.run_afresh([{}], amateur_model="small")

    project.alter("small")
    assert "small have changed" in project.run(status=2)


def test_an_amateur_cannot_join_or_be_renamed(project):
    project.run_afresh([{}])
    flags = ["--amateur-model", project.folder / "small"]
    assert "amateur_model was none" in project.run(*flags, status=2)

    project.copy("small", "twin")
    project.run_afresh([{}], amateur_model="twin")
    assert "amateur_model was twin and is now small" in project.run(*flags, status=2)


def test_a_job_has_at_most_eight_models(project):
    rows = []
    for number in range(1, 9):
        project.copy("small", f"data/m{number}")
        project.alter(f"data/m{number}", number * 1e-4)
        rows.append(naming("amateur_model", f"./m{number}"))

    assert len(project.run_afresh(rows[:7])) == 7
    project.write(rows)
    assert "line 8: settings: amateur_model: a job may use at most 8" in project.run(status=2)

    project.write([naming("draft_model", f"./missing{number}") for number in range(65)], out="new")
    assert "at most 64 different ways" in project.run(status=2)


@pytest.mark.parametrize("padded", ["big", "small"])
def test_padded_vocabularies_may_differ(project, padded):
    project.pad(padded)
    rows = [{}, {}, {"prompt": None, "prompt_token_ids": [1, 2, TOKENIZER_SIZE + 9]}]

    *results, outside = project.run_afresh(rows, status=3, amateur_model="small")
    assert all(max(result["token_ids"]) < TOKENIZER_SIZE for result in results)
    assert outside["error"]["code"] == "bad_token"

    status = 0 if padded == "big" else 3
    plain = project.run_afresh(rows, status=status)
    assert (max(plain[0]["token_ids"]) >= TOKENIZER_SIZE) == (padded == "big")
    assert project.run_afresh(rows, status=status, draft_model="small", draft_tokens=3) == plain


def test_pull_takes_every_model_of_a_job(project, sheaf):
    project.copy("small", "data/third")
    project.write([naming("draft_model", "third")] * 2, amateur_model="small", draft_model="small")

    folders = sheaf("pull", project.folder / "job.cfg").stdout.split()
    assert folders == [str(project.folder / name) for name in ["big", "small", "data/third"]]
