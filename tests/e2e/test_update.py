"""Editing a job: --update keeps what still holds, and ends as a fresh run does."""

import json
import os
import random
import re
import shutil
import signal

import pytest
from adapters import LLAMA, copy_adapter
from chat_models import CHATML, make_model, say
from files import MODELS, write_rows
from kept_formats import FORMATS, contents
from processes import digest_of

WORDS = ["the", "sea", "of", "old", "a", "ship", "is", "here", "and", "gone"]
ENDS_SOON = {"logit_bias": {"502": 4}}
# More steps make a longer search, for a change to what an update keeps.
RANDOM_STEPS = int(os.environ.get("SHEAF_UPDATE_STEPS", "7"))


def flags_of(settings):
    return [
        f"--{name.replace('_', '-')}={value if isinstance(value, str) else json.dumps(value)}"
        for name, value in settings.items()
    ]


def counts_in(stderr):
    return tuple(map(int, re.search(r"keeps (\d+) results? and computes (\d+)", stderr).groups()))


class Job:
    """A job and its folder. A test edits `rows` and `settings`."""

    def __init__(self, sheaf, folder, model):
        self.sheaf = sheaf
        self.out = folder / "out"
        self.prompts = folder / "rows.jsonl"
        self.rows = [{"id": word, "prompt": f"{word} {i}"} for i, word in enumerate(WORDS)]
        self.settings = {"model": str(model), "max_tokens": 6}

    def flags(self):
        return ["--prompts", write_rows(self.prompts, self.rows), *flags_of(self.settings)]

    def run(self, *flags, out=None):
        done = self.sheaf(
            "run", *self.flags(), "--threads", 1, "--out", out or self.out, *flags, status=None
        )
        assert done.returncode in (0, 3), done.stderr
        return done.stderr

    def fresh_digest(self):
        fresh = self.out.with_name("fresh")
        shutil.rmtree(fresh, ignore_errors=True)
        return digest_of(self.run(out=fresh))

    def update(self, *flags):
        """How many results were kept, and how many computed."""
        self.said = self.run("--update", *flags)
        assert digest_of(self.said) == self.fresh_digest(), (self.rows, self.settings)
        return counts_in(self.said)

    def workers(self):
        results = self.sheaf.export(self.out, "--provenance")
        return {result["id"]: result["provenance"]["worker"] for result in results}


@pytest.fixture
def job(sheaf, tmp_path, tiny_model):
    return Job(sheaf, tmp_path, tiny_model)


def test_only_edited_rows_are_computed(sheaf, job):
    job.run()
    (first_worker,) = set(job.workers().values())
    job.rows[2]["prompt"] = "edited"
    job.rows[5]["note"] = "only carried along"
    job.rows[7] = {"id": "new", "prompt": "added"}
    job.rows.reverse()
    assert "--update" in sheaf("run", *job.flags(), "--out", job.out, status=2).stderr

    before = contents(job.out)
    checked = sheaf("check", *job.flags(), "--out", job.out, "--update", "--json")
    assert json.loads(checked.stdout)["stored"] == 8
    assert counts_in(checked.stderr) == (8, 2)
    assert contents(job.out) == before

    assert job.update() == (8, 2)
    assert {id for id, worker in job.workers().items() if worker != first_worker} == {"of", "new"}


def test_a_new_limit_computes_only_what_it_touches(sheaf, job):
    job.settings |= ENDS_SOON | {"n": 4}
    job.run()
    results = sheaf.export(job.out)
    stopped = sum(result["finish_reason"] == "stop" for result in results)
    assert 0 < stopped < 40

    job.settings["max_tokens"] = 20
    assert job.update() == (stopped, 40 - stopped)
    assert "max_tokens was 6 and is now 20" in job.said

    short = sum(r["finish_reason"] == "stop" and r["completion_tokens"] <= 3 for r in results)
    job.settings["max_tokens"] = 3
    assert job.update() == (short, 40 - short)


def test_a_new_limit_keeps_no_beams(job):
    job.settings |= ENDS_SOON | {"num_beams": 2}
    job.run()
    job.settings["max_tokens"] = 7
    assert job.update() == (0, 10)


def test_a_prompt_that_is_cut_otherwise_is_computed_again(job):
    job.rows = [{"id": str(size), "prompt_token_ids": [7] * size} for size in (5, 245, 300)]
    job.settings["logit_bias"] = {"502": 100}
    job.run()

    job.settings["truncate_prompt"] = "left"
    assert job.update() == (2, 1)
    job.settings["max_tokens"] = 20
    assert job.update() == (1, 2)


def test_rows_without_ids_that_move(job):
    job.rows = [{"prompt": word} for word in WORDS]
    job.settings["sweep"] = "temperature=0,1"
    job.run()

    del job.rows[6]
    assert job.update() == (9 + 6, 3)
    assert "3 rows have moved" in job.said


def test_a_failure_is_kept_with_its_new_line(job):
    job.rows[3]["settings"] = {"regex": "a{40}"}
    job.run()
    del job.rows[0]
    assert job.update() == (9, 0)
    assert job.update("--retry-failed") == (8, 1)


def test_a_system_message_touches_only_conversations(job, tmp_path):
    job.rows = [
        {"id": "chat", "messages": [say("user", "Hi")]},
        {"id": "raw", "prompt_token_ids": [5, 6]},
    ]
    job.settings |= {"model": str(make_model(tmp_path / "model")), "system": "Be brief."}
    job.run()
    job.settings["system"] = "Be kind."
    assert job.update() == (1, 1)


def test_an_adapter_counts_by_its_contents(job, tmp_path):
    copy_adapter("llama", tmp_path / "tuned")
    job.rows[0]["settings"] = {"adapter": "tuned"}
    job.settings["model"] = str(LLAMA)
    job.run()

    shutil.rmtree(tmp_path / "tuned")
    copy_adapter("llama-patterns", tmp_path / "tuned")
    assert job.update() == (9, 1)


def test_an_adapter_that_the_edited_job_refuses_keeps_nothing(job, tmp_path):
    (copy_adapter("llama", tmp_path / "tuned") / "chat_template.jinja").write_text(CHATML)
    job.rows[0]["settings"] = {"adapter": "tuned"}
    job.settings |= {"model": str(LLAMA), "chat": False}
    job.run()

    del job.settings["chat"]
    assert job.update() == (9, 1)


def test_an_edit_of_only_an_adapter_can_be_undone(sheaf, job, tmp_path):
    job.rows[0]["settings"] = {"adapter": "tuned"}
    job.settings["model"] = str(LLAMA)
    digests = []
    for name in ("llama", "llama-patterns", "llama"):
        shutil.rmtree(tmp_path / "tuned", ignore_errors=True)
        copy_adapter(name, tmp_path / "tuned")
        digests.append(digest_of(job.run("--update")))

    assert digests[0] == digests[2] != digests[1]
    assert sheaf.status(job.out / "sheaf.previous")["digest"] == digests[1]


def test_a_part_of_a_command_edits_the_stored_job(sheaf, job):
    job.settings["top_p"] = 0.5
    job.run()
    job.rows[0]["prompt"] = "edited"
    job.settings["n"] = 2
    expected = job.fresh_digest()

    done = sheaf("run", "--out", job.out, "--update", "--n", 2)
    assert (counts_in(done.stderr), digest_of(done.stderr)) == ((9, 11), expected)

    job.settings["n"] = 1
    expected = job.fresh_digest()
    job.prompts.unlink()
    done = sheaf("run", "--out", job.out, "--update", "--n", 1)
    assert (counts_in(done.stderr), digest_of(done.stderr)) == ((10, 0), expected)
    assert "keeps the stored rows" in done.stderr

    del job.settings["top_p"]
    assert job.update() == (0, 10)


def test_prompts_are_read_again_where_they_were(sheaf, job, tmp_path):
    write_rows(job.prompts, job.rows)
    sheaf("run", *flags_of(job.settings), "--prompts", "rows.jsonl", "--out", "out", cwd=tmp_path)
    job.rows[0]["prompt"] = "edited"
    write_rows(job.prompts, job.rows)

    other = tmp_path / "other"
    other.mkdir()
    write_rows(other / "rows.jsonl", [{"prompt": "of another job"}])
    sheaf("export", "../out", "--out", "../rows.jsonl", cwd=other, status=2)
    assert counts_in(sheaf("run", "--out", "../out", "--update", cwd=other).stderr) == (9, 1)


def test_the_previous_job_comes_back(sheaf, job):
    first = digest_of(job.run())
    assert "no previous job" in sheaf("restore", job.out, status=2).stderr
    job.settings["seed"] = 1
    second = digest_of(job.run("--update"))

    # As after a kill, or in a script that is queued again.
    assert counts_in(job.run("--update")) == (10, 0)
    assert sheaf.status(job.out / "sheaf.previous")["digest"] == first

    for expected in (first, second):
        sheaf("restore", job.out)
        assert sheaf.status(job.out)["digest"] == expected
        assert len(sheaf.export(job.out / "results.pb")) == 10

    # A mistaken edit that is corrected costs nothing.
    job.settings["seed"] = 0
    job.rows[0]["prompt"] = "edited"
    assert job.update() == (9, 1)


def test_a_refused_update_changes_nothing(sheaf, job):
    job.run()
    before = contents(job.out)
    sheaf("run", "--out", job.out, "--update", "--prompts", "-", input="", status=2)
    job.rows = [{"text": "whose template was forgotten"}]
    assert "every row" in sheaf("run", *job.flags(), "--out", job.out, "--update", status=2).stderr
    assert contents(job.out) == before
    assert "without --out" in sheaf("run", *job.flags(), "--update", status=2).stderr


def test_a_job_of_version_1_keeps_its_results(sheaf, tmp_path, fixture_hub):
    out = shutil.copytree(FORMATS / "v1" / "finished", tmp_path / "out")
    results = sheaf.export(out)
    lines = (FORMATS / "rows.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "rows.jsonl").write_text("".join(lines[:2]))

    done = sheaf("run", "--out", out, "--update", "--prompts", tmp_path / "rows.jsonl")
    assert sheaf.export(out) == [result for result in results if result["index"] < 2]
    assert counts_in(done.stderr)[1] == 0


@pytest.mark.release_only
@pytest.mark.parametrize("links", [{}, {"NO_LINKS": "1"}], ids=["links", "no_links"])
@pytest.mark.parametrize("command", ["update", "restore"])
def test_a_kill_at_any_step_loses_nothing(sheaf, job, tmp_path, command, links):
    digests = []
    for size in (10, 8):
        del job.rows[size:]
        digests.append(digest_of(job.run("--update")))
    del job.rows[6:]
    edited = job.fresh_digest() if command == "update" else digests[0]

    out = tmp_path / "killed"
    words = ["run", *job.flags(), "--update", "--out"] if command == "update" else ["restore"]
    env = links | {"LD_PRELOAD": str(sheaf.path.parent / "tests" / "libkill_at_step.so")}
    outcomes = set()
    for step in range(1, 100):
        shutil.rmtree(out, ignore_errors=True)
        shutil.copytree(job.out, out)
        done = sheaf(*words, out, env=env | {"KILL_AT_STEP": str(step)}, status=None)
        if done.returncode != -signal.SIGKILL:
            break

        resumed = sheaf("run", "--out", out).stderr
        assert "nothing is left" in resumed and "damaged" not in resumed
        outcomes.add((digest_of(resumed), sheaf.status(out / "sheaf.previous")["digest"]))
        assert not any((out / name).exists() for name in ("sheaf.incoming", "sheaf.outgoing"))

    assert done.returncode == 0
    assert outcomes == {(digests[1], digests[0]), (edited, digests[1])}


def test_an_update_on_a_daemon(sheaf, cluster, job):
    daemon = cluster.serve()
    daemon.worker()
    first = daemon.submit(*job.flags(), "--tag", "mine", "--wait", "--out", job.out)

    job.rows[4]["prompt"] = "edited"
    expected = job.fresh_digest()
    done = daemon("submit", "--update", first[:8], "--wait", "--out", job.out)
    assert counts_in(done.stderr) == (9, 1)
    assert sheaf.status(job.out)["digest"] == expected
    assert sheaf.status(job.out / "sheaf.previous")["digest"] == daemon.status(first)["digest"]
    assert daemon.submit(*job.flags(), "--tag", "mine") == done.stdout.strip()


def test_an_update_takes_the_place_of_an_unfinished_job(cluster, job):
    daemon = cluster.serve()
    first = daemon.submit(*job.flags(), "--priority", 3)
    second = daemon.submit("--update", first, "--seed", 1)
    daemon.wait(first, "cancelled")
    assert daemon.status(second)["priority"] == 3

    assert daemon.submit("--update", second, *job.flags()) == first
    daemon.wait(second, "cancelled")
    daemon.worker()
    assert daemon.wait(first)["digest"] == job.fresh_digest()


ROW_SETTINGS = [
    {},
    {"seed": 3},
    {"temperature": 0, "n": 1},
    {"max_tokens": 4},
    {"max_tokens": 9},
    {"num_beams": 2, "n": 2},
    {"regex": "[a-z]{7}"},
    {"choice": ["yes", "no"]},
    {"guidance_scale": 2, "negative_prompt": "dull"},
    {"amateur_model": str(MODELS / "tiny-gpt2-small")},
    {"top_p": 7},
]
JOB_SETTINGS = {
    "max_tokens": [2, 4, 6, 9, 30],
    "n": [None, 2, 3],
    "seed": [None, 1],
    "truncate_prompt": [None, "left", "right"],
    "sweep": [None, "top_k=5,50", "top_k=50,9,5", "min_p=0,0.01"],
    "logprobs": [None, None, 1],
    "draft_ngram": [None, 2],
}


def random_row(chance):
    words = chance.choices(WORDS, k=chance.choice([1, 1, 2, 120, 200]))
    row = {"prompt": " ".join(words), "settings": chance.choice(ROW_SETTINGS)}
    if chance.random() < 0.6:
        row["id"] = f"r{chance.randrange(40)}"
    if chance.random() < 0.1:
        row["continuation"] = " the"
    return row


def edit_at_random(job, chance):
    rows = job.rows
    place = chance.randrange(len(rows))
    kind = chance.choice(["add", "remove", "swap", "field", "setting", "setting"])
    if kind == "add":
        rows.insert(place, chance.choice([random_row(chance), dict(rows[-1])]))
    elif kind == "remove" and len(rows) > 8:
        del rows[place]
    elif kind == "swap":
        rows[0], rows[place] = rows[place], rows[0]
    elif kind == "field":
        name, value = chance.choice(list(random_row(chance).items()))
        rows[place][name] = value
    elif kind == "setting":
        name = chance.choice(["max_tokens", *JOB_SETTINGS])
        job.settings[name] = chance.choice(JOB_SETTINGS[name])
        job.settings = {name: value for name, value in job.settings.items() if value is not None}


@pytest.mark.parametrize("seed", range(2))
def test_random_edits_give_the_digest_of_a_fresh_run(job, seed):
    chance = random.Random(seed)
    job.rows += [random_row(chance) for _ in range(12)]
    job.rows = [row | {"settings": ENDS_SOON | row.get("settings", {})} for row in job.rows]
    job.run()

    kept = 0
    for _ in range(RANDOM_STEPS):
        for _ in range(chance.randint(1, 4)):
            edit_at_random(job, chance)
        kept += job.update()[0]
    assert kept > len(job.rows)
