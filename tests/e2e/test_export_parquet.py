"""Parquet exports, as pyarrow reads them."""

import datetime
import json
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

SCHEMA = {
    "type": "object",
    "properties": {"label": {"enum": ["a", "b"]}, "sure": {"type": "boolean"}},
    "required": ["label", "sure"],
    "additionalProperties": False,
}
AWKWARD_NAME = 'it\'s "odd");\r\n.quit\n--'
DOCUMENT = pa.struct([("title", pa.string()), (AWKWARD_NAME, pa.list_(pa.int64()))])

# Each column's two values, and its type.
TYPED = {
    "count": ([-(2**63), 2**63 - 1], pa.int64()),
    "hash": ([0, 2**64 - 1], pa.uint64()),
    "weight": ([1, 0.1 + 0.2], pa.float64()),
    "flag": ([True, None], pa.bool_()),
    "date": (["2020-01-01", "2020-01-02"], pa.string()),
    "tags": ([[], ["a\0b", None]], pa.list_(pa.string())),
    "doc": ([None, {"title": "t", AWKWARD_NAME: [1]}], DOCUMENT),
    AWKWARD_NAME: ([None, "007"], pa.string()),
}
# No type but JSON holds both of these.
MIXED = {
    "either": ["1", 1],
    "large": [10**30, 1],
    "inexact": [2**53 + 1, 0.5],
    "signs": [-1, 2**63],
    "cases": [{"a": 1}, {"A": 2}],
    "bare": [{}, {}],
    "wide": [{str(number): number for number in range(300)}, {}],
}


@pytest.fixture(scope="module")
def job(sheaf, tiny_model, tmp_path_factory):
    columns = {name: values for name, (values, _) in TYPED.items()} | MIXED
    columns |= {"prompt": ["One", "Two"], "text": ["x", "y"], "Index": [5, 6]}
    columns |= {"part": [{"n": 1, "any": "a"}, {"any": [2]}]}
    columns |= {"settings": [{"max_tokens": 200}, {"max_tokens": 1}]}
    rows = [{name: values[row] for name, values in columns.items()} for row in range(2)]

    folder = tmp_path_factory.mktemp("parquet") / "job"
    flags = ["--json-schema", json.dumps(SCHEMA), "--logprobs", 1]
    return folder, sheaf.run_rows(tiny_model, rows, folder, *flags, status=3)


@pytest.fixture(scope="module")
def table(sheaf, job):
    out = job[0].with_name("it's [1]*.parquet")
    sheaf("export", job[0], "--out", out)
    return pq.read_table(pa.BufferReader(out.read_bytes()))


def test_json_columns_get_types_that_hold_their_values(table):
    for name, (values, expected_type) in TYPED.items():
        assert (table[name].to_pylist(), table[name].type) == (values, expected_type), name
    for name, values in MIXED.items():
        assert [json.loads(text) for text in table[name].to_pylist()] == values, name

    assert table["part"].to_pylist() == [{"n": 1, "any": '"a"'}, {"n": None, "any": "[2]"}]
    assert table["meta.text"].to_pylist() == ["x", "y"]
    assert table["meta.Index"].to_pylist() == [5, 6]


def test_results_are_those_of_the_jsonl(job, table):
    results = job[1]
    for name in ["id", "index", "prompt", "text", "parsed", "token_ids", "logprob", "error"]:
        assert table[name].to_pylist() == [result[name] for result in results], name

    logprobs = pa.array([result["token_logprobs"] for result in results], pa.list_(pa.float32()))
    assert table["token_logprobs"].to_pylist() == logprobs.to_pylist()
    assert table["parsed"].type == pa.struct([("label", pa.string()), ("sure", pa.bool_())])
    assert json.loads(table["settings.json_schema"][0].as_py()) == SCHEMA


def test_chosen_fields_and_results_go_to_standard_output(sheaf, job):
    flags = ["--format=parquet", "--failed", "--fields=count,parsed.sure,error.code"]
    chosen = pq.read_table(pa.BufferReader(sheaf.export_bytes(job[0], *flags)))
    assert chosen.to_pylist() == [
        {"count": 2**63 - 1, "parsed.sure": None, "error.code": "incomplete"}
    ]
    assert chosen.schema.types == [pa.int64(), pa.bool_(), pa.string()]


def test_numbers_keep_their_digits_and_no_results_make_an_empty_table(sheaf, tiny_model, tmp_path):
    line = '{"prompt": "a", "fine": 0.12345678901234567890123, "huge": 1e999}'
    job = ["--model", tiny_model, "--prompts", "-", "--max-tokens", 1, "--out", tmp_path / "job"]
    sheaf("run", *job, input=line)
    sheaf("export", tmp_path / "job", "--out", tmp_path / "all.parquet")
    sheaf("export", tmp_path / "job", "--out", tmp_path / "none.parquet", "--failed")

    whole, empty = (pq.read_table(tmp_path / name) for name in ["all.parquet", "none.parquet"])
    [row] = whole.to_pylist()
    assert (row["fine"], row["huge"]) == ("0.12345678901234567890123", "1e999")
    assert (empty.num_rows, empty.schema) == (0, whole.schema)


def test_a_folder_of_shards_becomes_one_labelled_file(sheaf, tiny_model, tmp_path):
    moment = datetime.datetime(2024, 2, 29, 1, 2, 3, 456789, datetime.UTC)
    exact = Decimal("12345678901234567890.123456789")
    columns = {
        "id": pa.array([7, 3, 5, 1], pa.int32()),
        "review": ["good", "bad", "süß\n", '"so", so'],
        "stars": pa.array([-128, 127, None, 0], pa.int8()),
        "hash": pa.array([2**64 - 1, 0, None, 1], pa.uint64()),
        "share": pa.array([0.1, 1e-40, None, 3e38], pa.float32()),
        "ratio": [0.1 + 0.2, float("inf"), float("-inf"), None],
        "price": pa.array([exact, None, 0, 1], pa.decimal128(38, 9)),
        "day": [moment.date(), None, datetime.date.min, datetime.date.max],
        "at": pa.array([moment, None, moment, moment], pa.timestamp("us", "UTC")),
        "tick": pa.array([1, None, 2**60 + 1, -1], pa.timestamp("ns")),
        "clock": [moment.time(), None, None, None],
        "image": [b"\0\xff\\x41'", b"", None, bytes(range(256))],
        "key": pa.array([uuid.UUID(int=5).bytes, None, None, None], pa.uuid()),
        "doc": [{"tags": ["a", None], "at": moment.date()}, None, {"tags": []}, {}],
        "votes": pa.array([[(1, "a")], [], None, [(2, None)]], pa.map_(pa.int32(), pa.string())),
        "unused": pa.array([None] * 4, pa.int16()),
    }
    data = pa.table(columns | {"nothing": pa.nulls(4), "missing": [float("nan"), None, 1.0, 2.0]})
    (tmp_path / "data").mkdir()
    for shard in range(2):
        pq.write_table(data.slice(2 * shard, 2), tmp_path / "data" / f"part-{shard}.parquet")

    flags = ["--template", "{review} is", "--choice", "pos", "--choice", "neg", "--out", "job"]
    sheaf("run", "--model", tiny_model, "--prompts", "data", *flags, cwd=tmp_path)
    sheaf("export", "job", "--out", "labelled.parquet", cwd=tmp_path)

    labelled = pq.read_table(tmp_path / "labelled.parquet")
    assert labelled.column_names[: data.num_columns] == data.column_names
    for name in columns:
        assert labelled[name].equals(data[name]), name
    assert labelled["nothing"].to_pylist() == [None] * 4
    assert str(labelled["missing"].to_pylist()) == "[nan, None, 1.0, 2.0]"
    assert set(labelled["text"].to_pylist()) <= {"pos", "neg"}
    assert labelled["choice_probs"].type.names == ["pos", "neg"]

    done = sheaf("export", "job", "--out", "data/part-0.parquet", cwd=tmp_path, status=2)
    assert "reads its prompts" in done.stderr


@pytest.mark.parametrize("program", ["/absent/duckdb", "/bin/false"])
def test_a_failure_of_duckdb_leaves_the_earlier_file(sheaf, job, tmp_path, program):
    out = tmp_path / "a.parquet"
    out.write_text("earlier")
    done = sheaf("export", job[0], "--out", out, env={"SHEAF_DUCKDB": program}, status=1)
    assert "DuckDB" in done.stderr
    assert list(tmp_path.iterdir()) == [out] and out.read_text() == "earlier"


def test_a_name_cannot_become_a_command_of_duckdb(sheaf, tiny_model, tmp_path):
    rows = [{"prompt": "A", "x\n\x03\n.once marker\nSELECT 1;\n": 1}]
    sheaf.run_rows(tiny_model, rows, tmp_path / "job", "--max-tokens", 1)
    done = sheaf("export", "job", "--out", "a.parquet", cwd=tmp_path, status=2)
    assert "U+0003" in done.stderr and not (tmp_path / "marker").exists()
