"""Parquet, JSON arrays, compression and encodings; several files; and data sets on the hub."""

import gzip
import json
import os
import shutil
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from files import json_lines

ROWS = [
    {"id": f"r{i}", "prompt": f'Café "{i}", [a]\\\n{{b}}', "rank": 2**60 + i, "tags": ["x", "y"]}
    for i in range(12)
]
TYPES = [["id", "VARCHAR"], ["prompt", "VARCHAR"], ["rank", "BIGINT"], ["tags", "VARCHAR[]"]]


def lines(rows):
    return json_lines(rows).encode()


def parquet(table):
    sink = pa.BufferOutputStream()
    table = pa.Table.from_pylist(table) if isinstance(table, list) else table
    pq.write_table(table, sink, row_group_size=2)
    return sink.getvalue().to_pybytes()


def zstd(contents):
    return pa.compress(contents, "zstd", asbytes=True)


def flip(contents, offset):
    return contents[:offset] + bytes([contents[offset] ^ 1]) + contents[offset + 1 :]


def rows_of(results):
    return [{"id": result["id"], "prompt": result["prompt"]} | result["meta"] for result in results]


def prompts_flags(*names):
    return [word for name in names for word in ("--prompts", name)]


@pytest.fixture
def write(tmp_path):
    def write_files(files):
        for name, contents in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(contents)

    return write_files


@pytest.fixture
def run(sheaf, tiny_model, tmp_path):
    def run_job(*flags, **options):
        job = ["--model", tiny_model, "--max-tokens", 1, "--threads", 1, "--out", "job"]
        return sheaf("run", *job, *flags, cwd=tmp_path, **options)

    return run_job


@pytest.fixture
def column_types(read_results):
    return lambda job: json.loads(read_results(job / "results.pb")[0].column_types_json or "null")


def test_every_format_gives_the_same_rows(sheaf, run, write, tmp_path, column_types):
    files = {
        "it's [1]*.parquet": parquet(ROWS[:3]),
        "b.json": b"\xef\xbb\xbf" + json.dumps(ROWS[3:5], indent=2).replace("\n", "\r\n").encode(),
        "empty.json": b"[ ]",
        "c.json.gz": gzip.compress(json.dumps(ROWS[5:7], ensure_ascii=False).encode()),
        "d.json": lines(ROWS[7:8]),
        "e.ndjson.gz": gzip.compress(lines(ROWS[8:9])) + gzip.compress(lines(ROWS[9:10])) + b"\0",
        "f.JSONL.zst": zstd(lines(ROWS[10:11])) + zstd(lines(ROWS[11:])),
    }
    write(files)
    run(*prompts_flags(*files))
    assert rows_of(sheaf.export(tmp_path / "job")) == ROWS
    assert column_types(tmp_path / "job") is None


def test_a_folder_of_shards_is_read_in_order_and_may_grow(
    sheaf, run, write, tmp_path, column_types
):
    untagged = [row | {"tags": None} for row in ROWS[:3]]
    write(
        {
            "data/part-2.parquet": parquet(untagged),
            "data/part-10.parquet": parquet(ROWS[3:8]),
            "data/_SUCCESS": b"",
            "data/.hidden/a.parquet": b"",
            "data/LICENSE.txt": b"Not a prompt",
            "data/notes.xml": b"",
        }
    )
    assert "skipped, such as notes.xml" in run("--prompts", "data").stderr

    write({"data/z/part-1.parquet": parquet(ROWS[8:])})
    run("--prompts", "data/**/*.parquet")
    assert rows_of(sheaf.export(tmp_path / "job")) == untagged + ROWS[3:]

    shutil.rmtree(tmp_path / "data")
    run("--n", 2, "--retry-failed")
    assert column_types(tmp_path / "job") == TYPES


def test_parquet_keeps_values_and_takes_unmarked_text(sheaf, run, write, tmp_path):
    data = {"price": [Decimal("12345678901234567890.125")], "doc": [{"a'\"": [1, None]}]}
    write({"a.parquet": parquet(pa.table({"text": ["Café".encode()]} | data))})
    run("--prompts", "a.parquet", "--prompt-field", "text")
    result = json.loads(sheaf.export_bytes(tmp_path / "job"), parse_float=Decimal)
    assert result["prompt"] == "Café"
    assert result["meta"] == {"text": "Café"} | {name: cells[0] for name, cells in data.items()}


def test_unmarked_text_is_found_inside_structs_and_lists(sheaf, run, write, tmp_path):
    doc = {'a, "b" (': "é".encode(), "image": b"\xff", "turns": [{"say": "ü".encode()}, None]}
    write({"a.parquet": parquet([{"doc": doc}, {"doc": None}])})
    run("--prompts", "a.parquet", "--template", '<{doc.a, "b" (}{doc.turns[0].say}>')
    results = sheaf.export(tmp_path / "job")
    assert [result["prompt"] for result in results] == ["<éü>", "<>"]
    expected = {'a, "b" (': "é", "image": "\\xFF", "turns": [{"say": "ü"}, None]}
    assert [result["meta"]["doc"] for result in results] == [expected, None]


def test_long_rows_are_read_in_slices_and_in_order(sheaf, run, tmp_path):
    sizes = [3, 300, 5]  # of the row groups; only the second has long rows
    table = pa.table({"prompt": [str(i) for i in range(308)]})
    table = table.append_column(
        "doc", [[f"{i:{10**5 if 3 <= i < 303 else 1}}" for i in range(308)]]
    )
    with pq.ParquetWriter(tmp_path / "a.parquet", table.schema) as writer:
        for group, size in enumerate(sizes):
            writer.write_table(table.slice(sum(sizes[:group]), size))

    run("--prompts", "a.parquet")
    sheaf("export", tmp_path / "job", "--out", tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet", columns=["prompt", "doc"]).equals(table)


def test_partitions_are_columns_as_in_pyarrow(sheaf, run, tmp_path):
    rows = [
        {"prompt": "a", "lang": "en/GB é", "year": -5, "code": "007"},
        {"prompt": "b", "lang": "fr", "year": 2024, "code": "12"},
        {"prompt": "c", "lang": None, "year": None, "code": "12"},
    ]
    table = pa.Table.from_pylist(rows)
    pq.write_to_dataset(table, tmp_path / "lr=1/data", partition_cols=["lang", "year", "code"])
    run("--prompts", "lr=1/data")
    sheaf("export", tmp_path / "job", "--out", tmp_path / "out.parquet")

    exported = pq.read_table(tmp_path / "out.parquet")
    assert exported.select(table.column_names).sort_by("prompt").equals(table)
    assert "lr" not in exported.column_names


def test_partitions_of_text_files_yield_to_their_own_fields(sheaf, run, write, tmp_path):
    write({"lang=de/a.csv": b"text\na\n", "lang=en/b.jsonl": lines([{"text": "b", "lang": "GB"}])})
    run("--prompts", "lang=*/*", "--template", "{lang}: {text}")
    assert [result["prompt"] for result in sheaf.export(tmp_path / "job")] == ["de: a", "GB: b"]


def test_shards_that_disagree_on_a_column_keep_the_other_types(sheaf, run, write, tmp_path):
    first = {"id": pa.array([1], pa.int32()), "x": pa.array([float("inf")], pa.float32())}
    second = {"id": [2**60], "x": [0.1]}
    same = {"prompt": ["a"], "day": [date(2024, 2, 29)]}
    write({"data/a.parquet": parquet(pa.table(first | same | {"label": [1]}))})
    write({"data/b.parquet": parquet(pa.table(second | same | {"label": [1.5]}))})
    run("--prompts", "data")
    sheaf("export", tmp_path / "job", "--out", tmp_path / "out.parquet")

    exported = pq.read_table(tmp_path / "out.parquet", columns=["id", "x", "day", "label"])
    expected = {"id": [1, 2**60], "x": [float("inf"), 0.1], "day": same["day"] * 2}
    assert exported.equals(pa.table(expected | {"label": [1, 1.5]}))


def test_errors_name_the_file_and_line(sheaf, tiny_model, write, tmp_path):
    long = {"prompt": "x y " * 300}
    write(
        {
            "in [1]/job.cfg": b'prompts = ["a.jsonl", "more/*"];',
            "in [1]/a.jsonl": lines(ROWS[:1]) + b"\nbroken\n",
            "in [1]/more/b.json": f'[\n"Hi",\n{json.dumps(ROWS[0])},\n{json.dumps(long)}]'.encode(),
        }
    )
    job = [tmp_path / "in [1]/job.cfg", "--model", tiny_model, "--max-tokens", 1]
    sheaf("run", *job, "--out", tmp_path / "job", status=3)
    results = sheaf.export(tmp_path / "job")
    errors = [result["error"]["message"] for result in results if result.get("error")]
    assert results[2]["prompt"] == "Hi"
    assert errors[0].startswith("a.jsonl: line 3: each line must be")
    assert errors[1] == 'more/b.json: line 3: the id "r0" is already used on line 1 of a.jsonl'
    assert errors[2].startswith("more/b.json: line 4: ")

    shown = sheaf("check", *job, "--show", 2, status=None).stdout
    assert "(more/b.json: line 2, " in shown and errors[1] in shown


def test_lost_rows_are_read_again_from_all_the_files(sheaf, run, write, tmp_path):
    write({"data/a.parquet": parquet(ROWS[:6]), "b.jsonl.gz": gzip.compress(lines(ROWS[6:]))})
    run("--prompts", "data", "--prompts", "b*")
    job = tmp_path / "job"
    expected = sheaf.export(job)

    (job / "results.pb").unlink()
    stored = (job / "job.db").read_bytes()
    assert b'"7", [a]' in stored
    (job / "job.db").write_bytes(stored.replace(b'"7", [a]', b'"7", [b]'))
    run()
    assert sheaf.export(job) == expected


def test_a_daemon_takes_shards_and_their_types(
    sheaf, cluster, tiny_model, write, tmp_path, column_types
):
    write({"data/a.parquet": parquet(ROWS[:2]), "data/b.parquet": parquet(ROWS[1:3])})
    daemon = cluster.serve()
    daemon.worker()
    job = ["--model", tiny_model, "--prompts", tmp_path / "data", "--max-tokens", 1]
    daemon.submit(*job, "--wait", "--out", tmp_path / "job", status=3)

    results = sheaf.export(tmp_path / "job")
    assert rows_of(results) == ROWS[:2] + ROWS[1:3]
    assert results[2]["error"]["message"].startswith("b.parquet: line 1: the id")
    assert column_types(tmp_path / "job") == TYPES


@pytest.mark.parametrize(
    ("encoding", "text"), [("windows-1252", "Café €"), ("utf-16", "語😀"), ("utf-8", "é")]
)
def test_another_encoding(sheaf, run, write, tmp_path, encoding, text):
    note = text * 3000
    contents = f"prompt,note\r\n{text},{note}\r\n".encode(encoding.replace("utf-8", "utf-8-sig"))
    write({"a.csv.gz": gzip.compress(contents)})
    run("--prompts", "a.csv.gz", "--encoding", encoding)
    (result,) = sheaf.export(tmp_path / "job")
    assert (result["prompt"], result["meta"]) == (text, {"note": note})


REFUSALS = {
    "a.jsonl.gz: the gzip data is damaged": (flip(gzip.compress(lines(ROWS), 0), 40), []),
    "b.jsonl.gz: the compressed file is cut short": (gzip.compress(lines(ROWS))[:-4], []),
    "a.jsonl.zst: the compressed file is cut short": (zstd(lines(ROWS))[:-1], []),
    "a.json: line 2: the file ends before the array": (b'["a",\n{"prompt": "b"}', []),
    "b.json: line 2: there is more after": (b'["a"]\n["b"]', []),
    "c.json: line 1: this is an object over several lines": (b'{\n"data": []\n}', []),
    "d.json: line 1: expected the [ of an array": (b'```json\n["a"]\n```', []),
    "a.parquet: DuckDB: ": (parquet(ROWS)[:-9], []),
    "b.parquet: encoding is for text files": (parquet(ROWS), ["--encoding", "latin1"]),
    "a.txt: line 2 is not valid windows-1252": (b"a\n\x81\n", ["--encoding", "windows-1252"]),
    "c.txt: its byte order mark says": ("é".encode("utf-8-sig"), ["--encoding", "latin1"]),
    'b.txt: the encoding "nonesuch" is unknown': (b"a", ["--encoding", "nonesuch"]),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_bad_file_is_refused(run, write, message):
    name = message.split(":")[0]
    contents, flags = REFUSALS[message]
    write({name: contents})
    assert message in run("--prompts", name, *flags, status=2).stderr


def test_patterns_must_match_and_not_overlap(run, write):
    write({"a.txt": b"a"})
    assert "*.csv: no prompt file was found" in run("--prompts", "*.csv", status=2).stderr
    assert "a.txt twice" in run(*prompts_flags("./a.txt", "*.txt"), status=2).stderr


@pytest.mark.release_only
def test_a_small_file_that_expands_hugely_is_refused(run, write):
    write({"a.jsonl.zst": (zstd(b"a" * (20 << 20)) * 5 + zstd(b"\n")) * 200})
    assert "line 3 has no end" in run("--prompts", "a.jsonl.zst", status=2).stderr


def test_duckdb_is_found_on_the_path_as_pip_installs_it(run, write):
    write({"a.parquet": parquet(ROWS)})
    run(
        "--prompts", "a.parquet", env={"SHEAF_DUCKDB": "", "PATH": str(Path(sys.executable).parent)}
    )


def test_duckdb_missing_or_crashing_is_an_error(run, write, tmp_path):
    real = os.environ["SHEAF_DUCKDB"]
    write({"a.parquet": parquet(ROWS), "crash": f'#!/bin/sh\n"{real}" "$@"\nkill -9 $$\n'.encode()})
    (tmp_path / "crash").chmod(0o755)
    for program, message in [("./absent", "install duckdb-cli"), ("./crash", "ended by signal 9")]:
        done = run("--prompts", "a.parquet", env={"SHEAF_DUCKDB": program}, status=1)
        assert message in done.stderr


@pytest.fixture
def files():
    return {
        "README.md": b"# A data set",
        "data/test-0.parquet": parquet([{"prompt": "Held out"}]),
        "data/train-0.parquet": parquet(ROWS[:6]),
        "data/train-1.parquet": parquet(ROWS[6:]),
    }


def test_a_data_set_on_the_hub(sheaf, run, hub, tmp_path):
    hub.repo = "datasets/org/rows"
    train = ["--prompts", "hf://datasets/org/rows/data/train-*"]
    run(*train, "--limit", 2)
    assert len(hub.downloads) == 1

    run(*train)
    assert rows_of(sheaf.export(tmp_path / "job")) == ROWS
    assert len(hub.downloads) == 2
    assert list(tmp_path.glob("hub/datasets--org--rows/snapshots/*/data/train-1.parquet"))

    asked = len(hub.requests)
    run(*train, env={"HF_HUB_OFFLINE": "1"})
    assert len(hub.requests) == asked

    for branch, revision in [("main", ""), ("refs/pr/1", "@refs%2Fpr%2F1")]:
        hub.publish({"README.md": b"", "new.txt": branch.encode()}, branch)
        shutil.rmtree(tmp_path / "job")
        run("--prompts", f"hf://datasets/org/rows{revision}")
        assert [result["prompt"] for result in sheaf.export(tmp_path / "job")] == [branch]

    assert "no such data set" in run("--prompts", "hf://datasets/org/none", status=2).stderr


def test_paths_on_the_hub_may_have_partitions_and_spaces(sheaf, run, hub, tmp_path):
    hub.repo = "datasets/org/rows"
    hub.publish({"my data/lang=pt%2FBR/é #1?.parquet": parquet([{"prompt": "Olá"}])})
    run("--prompts", "hf://datasets/org/rows/my data")
    (result,) = sheaf.export(tmp_path / "job")
    assert (result["prompt"], result["meta"]) == ("Olá", {"lang": "pt/BR"})

    hub.publish({"a/../../b.txt": b"Outside"})
    assert run("--prompts", "hf://datasets/org/rows/a/../../b.txt", "--out", "other", status=2)
    assert len(hub.downloads) == 1
