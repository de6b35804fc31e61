"""The Python package. What the command line gives for the same job is the reference."""

import dataclasses
import datetime
import gc
import inspect
import itertools
import json
import os
import pty
import re
import signal
import subprocess
import sys
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pydantic
import pytest
import sheaf as package
from cluster import wait_for
from files import ROOT, write_rows

pytestmark = pytest.mark.release_only

ECHO_TEMPLATE = "{% for message in messages %}{{ message.content }}|{% endfor %}"


@pytest.fixture(autouse=True)
def environment(sheaf, monkeypatch, tmp_path):
    monkeypatch.setenv("SHEAF", str(sheaf.path))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(tiny_model):
    def run(prompts, **options):
        defaults = {"model": tiny_model, "max_tokens": 4, "threads": 1, "progress": False}
        return package.run(prompts=prompts, **defaults | options)

    return run


def test_the_keyword_arguments_are_current():
    generated = subprocess.check_output([sys.executable, ROOT / "scripts" / "python-options"])
    stored = (ROOT / "python" / "sheaf" / "options.py").read_bytes()
    assert stored == generated, "run scripts/python-options > python/sheaf/options.py"

    assert {"prompts", "top_p", "workers"} <= set(inspect.signature(package.run).parameters)
    assert "0 is greedy" in package.run.__doc__


def test_a_result_has_every_field_of_the_manual():
    table = (ROOT / "docs" / "results.md").read_text().split("| field | meaning |")[1]
    cells = re.findall(r"^\| (.*?) \|", table.split("\n\n")[0], re.MULTILINE)
    documented = set(re.findall(r"`(\w+)`", " ".join(cells))) - {"provenance"}
    assert {field.name for field in dataclasses.fields(package.Result)} == documented


def test_a_job_is_that_of_the_command_line(sheaf, run, tiny_model, tmp_path):
    rows = [{"prompt": "Once"}, {"id": "b", "prompt": "é\u2028", "k": 1}, {"prompt_token_ids": [5]}]
    flags = ["--max-tokens", 4, "--sweep", "top_k=off,2", "--logit-bias", '{"7": 1.5}']
    expected = sheaf.run_rows(tiny_model, rows, tmp_path / "cli", *flags)

    prompts = iter(["Once", rows[1], np.array([5])])
    job = run(prompts, sweep={"top_k": (None, 2)}, logit_bias={np.int64(7): np.float32(1.5)})
    assert job.digest == sheaf.status(tmp_path / "cli")["digest"]
    for result, record in zip(job, expected, strict=True):
        assert {name: getattr(result, name) for name in record} == record

    assert [point["name"] for point in job.report()["points"]] == ["top_k=0", "top_k=2"]
    job.export("-ids.csv", fields=["id", "index"])
    assert pd.read_csv("-ids.csv")["index"].tolist() == [0, 0, 1, 1, 2, 2]

    # An iterator keeps the temporary folder too.
    folder, results = job.path, iter(job)
    del job
    assert next(results).text == expected[0]["text"]
    del results
    gc.collect()
    assert not folder.exists()


def test_texts_arrive_as_they_are(sheaf, run, tmp_path):
    (tmp_path / "x").write_text("a file")
    for system in ["@x", "x"]:
        job = run(
            [{"text": "T"}],
            system=system,
            template="-@\\n\\\\{text}{{",
            chat_template=ECHO_TEMPLATE,
            stop=["@x", "--n", "\\n", "\n"] if system == "x" else "@x",
        )
        assert job.status().details["header"]["seal"]["chat"]["system"] == system

    (result,) = job.results()
    assert result.prompt == "-@\\n\\\\T{"
    assert result.settings["stop"] == ["@x", "--n", "\\n", "\n"]

    job = run(
        [[{"role": "user", "content": "Hi"}]], system=tmp_path / "x", chat_template=ECHO_TEMPLATE
    )
    assert job.status().details["header"]["seal"]["chat"]["system"] == "a file"


def test_values_may_be_longer_than_a_command_line(run):
    options = [f"the same {number:05}" for number in range(20_000)]
    (result,) = run(["Pick"], choice=options, max_tokens=32).results()
    assert result.text in options
    assert result.settings["choice"].startswith("20000 options")


def test_a_table_keeps_its_types(run):
    frame = pd.DataFrame(
        {
            "prompt": ["a", "b"],
            "small": np.array([1, 2], dtype="int16"),
            "share": [0.5, np.nan],
            "when": pd.to_datetime(["2024-01-02 03:04:05", None]),
        },
        index=pd.Index([7, 9], name="id"),
    )
    spans = {
        "month": pd.Period("2024-01"),
        "lag": pd.Timedelta("1h"),
        "bin": pd.cut([1, 3], [0, 4]),
    }
    job = run(frame.assign(**spans))
    meta = job.results()[0].meta
    assert (meta["month"], meta["bin"]) == ("2024-01", "(0, 4]")
    assert meta["lag"].endswith("1:00:00")

    columns = ["id", "prompt", "small", "share", "when"]
    pd.testing.assert_frame_equal(job.to_pandas()[columns], frame.reset_index(), check_dtype=False)
    assert job.to_arrow().schema.field("small").type == pa.int16()

    table = pa.table({"prompt": ["a", "b", "c"], "id": [7, 9, 11]})
    texts = [result.text for result in run(table, limit=2)]
    assert texts == [result.text for result in job]


def test_values_of_numpy_and_pandas_become_json(run):
    frame = pd.DataFrame(
        {
            "prompt": ["a", "b"],
            "extra": [{"v": np.arange(2), "f": np.float32(0.7)}, {"d": datetime.date(2024, 1, 2)}],
            "count": pd.array([2**60 + 1, None], dtype="Int64"),
            "when": [np.datetime64("2024-01-02T03:04:05", "ns"), pd.NaT],
            "share": [np.nan, 1.5],
        }
    )
    assert [result.meta for result in run(frame)] == [
        {
            "extra": {"v": [0, 1], "f": 0.7},
            "count": 2**60 + 1,
            "when": "2024-01-02 03:04:05",
            "share": None,
        },
        {"extra": {"d": "2024-01-02"}, "count": None, "when": None, "share": 1.5},
    ]


class Answer(pydantic.BaseModel):
    word: Literal["yes", "no"]


class Refused(pydantic.BaseModel):
    is_so: bool

    @pydantic.field_validator("is_so")
    @classmethod
    def refuse(cls, value):
        raise ValueError("never")


def test_a_pydantic_model_is_a_schema(run):
    rows = ["a", {"prompt": "b", "settings": {"json_schema": Refused}}]
    job = run(rows, json_schema=Answer, max_tokens=60, out="job")
    with pytest.warns(package.FailedRowsWarning, match="never"):
        first, second = job.results()
    assert first.parsed == Answer(**json.loads(first.text))
    assert (second.parsed, second.error.code) == (None, "invalid")

    assert package.open("job").results()[0].parsed == json.loads(first.text)
    assert next(iter(package.open("job", json_schema=Answer))).parsed == first.parsed


def test_a_folder_is_resumed_and_updated(run, tmp_path, capsys):
    digest = run(["a", "b"], out="job").digest
    assert (
        run(
            write_rows(tmp_path / "rows.jsonl", [{"prompt": "a"}, {"prompt": "b"}]),
            out="job",
            progress=True,
        ).digest
        == digest
    )
    assert "nothing is left to compute" in capsys.readouterr().err

    with pytest.raises(package.SheafError, match="max_tokens"):
        run(["a", "b"], out="job", max_tokens=2)
    job = package.run(out="job", update=True, max_tokens=2, ignore_eos=True)
    assert [result.completion_tokens for result in job] == [2, 2]


def test_failed_rows_and_warnings_are_seen(run):
    with pytest.warns(package.SheafWarning) as seen:
        job = run(itertools.cycle([{"prompt": "a", "temperature": 0}, None, "\ud83d"]), limit=3)

    assert "temperature" in str(seen[0].message)
    assert seen[-1].category is package.FailedRowsWarning
    assert '2 of 3 results failed, first with bad_row in row "1"' in str(seen[-1].message)
    assert {warning.filename for warning in seen} == {__file__}
    assert [result.id for result in job.results(failed=True)] == ["1", "2"]


def failing_prompts():
    yield "a"
    raise LookupError("the source broke")


@pytest.mark.parametrize(
    ("prompts", "options", "kind", "message"),
    [
        ("rows.jsonl", {}, TypeError, "one string"),
        ({"prompt": ["a"]}, {}, TypeError, "one dict"),
        ({"a", "b"}, {}, TypeError, "a set"),
        (["a", {"x": object()}], {}, TypeError, r"prompts\[1\]"),
        (failing_prompts(), {}, LookupError, "the source broke"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), {}, ValueError, "two columns"),
        (["a"], {"temprature": 0}, TypeError, 'did you mean "temperature"'),
        (["a"], {"temperature": float("nan")}, TypeError, "^temperature"),
        (["a"], {"encoding": "latin1"}, TypeError, "no effect"),
        (["a"], {"top_p": 2}, package.SheafError, "^top_p must be"),
        (["a"], {"regex": "("}, package.SheafError, "^regex"),
        (["a"], {"chat_template": "chat.jinja"}, package.SheafError, "source itself"),
        (["a"], {"system": "a\0b"}, package.SheafError, "^system: .* NUL"),
        (["a"], {"stop": "\ud83d"}, TypeError, "^stop"),
        (["a"], {"workers": -1}, package.SheafError, "workers must be"),
    ],
)
def test_a_bad_job_is_refused_and_makes_no_folder(run, tmp_path, prompts, options, kind, message):
    with pytest.raises(kind, match=message):
        run(prompts, out="job", **options)
    assert not (tmp_path / "job").exists()


INTERRUPTED = """
import sys, sheaf
assert not {"numpy", "pandas", "pyarrow", "pydantic", "typing_extensions"} & set(sys.modules)
try:
    sheaf.run(model=sys.argv[1], prompts=["a"], n=10**6, max_tokens=4, threads=1)
except KeyboardInterrupt as interrupt:
    print(interrupt.job.status().state, len(interrupt.job.results(partial=True)))
"""


def test_a_terminal_shows_progress_and_ctrl_c_keeps_the_results(tiny_model):
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-S", "-c", INTERRUPTED, tiny_model],
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "100"},
        start_new_session=True,
    ) as process:
        os.close(terminal)
        try:
            shown = b""
            while not (bar := re.search(rb"\r\[[#-]+\] +\d+% ([1-9]\d*)/1000000", shown)):
                shown += os.read(screen, 4096)
        finally:
            os.killpg(process.pid, signal.SIGINT)
        state, count = process.communicate(timeout=60)[0].split()
    os.close(screen)

    assert state == b"stopped"
    assert int(count) >= int(bar[1])


def test_a_client_submits_waits_and_updates(cluster, run, tiny_model):
    daemon = cluster.serve()
    client = package.Client(daemon.endpoint)
    remote = client.submit(model=tiny_model, prompts=["a", "b"], max_tokens=4, priority=3)
    assert [job["id"] for job in client.status()["jobs"]] == [remote.id]
    assert client.job(remote.id[:6]).status().details["priority"] == 3

    with pytest.raises(TimeoutError):
        remote.wait(timeout=0)
    remote.cancel()
    with pytest.raises(package.SheafError, match="cancelled"):
        remote.wait()
    with pytest.raises(package.SheafError, match="unfinished"):
        remote.fetch().results()

    remote.resume()
    daemon.worker()
    assert remote.results() == run(["a", "b"]).results()

    with pytest.raises(TypeError, match="give them again"):
        remote.update(max_tokens=2)
    edited = remote.update(prompts=["a", "b", "c"])
    assert edited.wait().digest == run(["a", "b", "c"]).digest

    remote.remove()
    wait_for(lambda: [job["id"] for job in client.status()["jobs"]] == [edited.id])
