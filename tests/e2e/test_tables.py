"""CSV and TSV prompt files, templates, and the CSV export."""

import csv
import io
import json

import pandas as pd
import pytest
from files import json_lines
from tokenizers import Tokenizer

ROWS = [
    ["id", "prompt", "topic"],
    ["007", "Once, upon", "a;b"],
    ["b", 'She said "hi"\n\nand left', "é"],
    ["c", " spaces stay ", ""],
]


def table(rows=ROWS, delimiter=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n", **options).writerows(rows)
    return text.getvalue()


@pytest.fixture
def run(sheaf, tiny_model, tmp_path):
    """Runs a job on a file's contents, into `run.out`, and returns its results or its message."""

    def run(name, contents, *flags, status=0):
        run.count += 1
        run.out = tmp_path / f"job{run.count}"
        path = tmp_path / name
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        job = ["--model", tiny_model, "--prompts", path, "--out", run.out, "--max-tokens", 4]
        run.log = sheaf("run", *job, "--threads", 1, *flags, status=status).stderr
        return run.log if status == 2 else sheaf.export(run.out)

    run.count = 0
    return run


def jsonl(*rows):
    return json_lines(rows)


def test_a_table_however_saved_equals_its_jsonl(run):
    expected = run("a.jsonl", jsonl(*(dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:])))
    for name, contents in [
        ("a.csv", "\ufeff" + table().replace("\n", "\r\n").removesuffix("\r\n")),
        ("a.tsv", table(delimiter="\t")),
        ("a.csv", table(delimiter=";", quoting=csv.QUOTE_ALL)),
        ("a.csv", "sep=:\n" + table(delimiter=":")),
        ("a.csv", table([[" ID", "Prompt ", " topic "], *ROWS[1:]])),
        ("a.csv", table([["Reviews", "", ""], [], *([*r, "", ""] for r in ROWS), ["", "", ""]])),
    ]:
        assert run(name, contents) == expected, contents


@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.tsv", "\t")])
@pytest.mark.parametrize("columns", [["id", "prompt"], ["prompt", "id"]])
def test_cells_that_pandas_wrote_on_several_lines_are_whole(run, name, delimiter, columns):
    prompts = [
        "Dear Ann,\nThanks, and goodbye",
        "The price\nis 1,000",
        "def f():\n\treturn 1",
        "a,b\nc,d",
        "a\tb\nc\td",
        'Parse "this"\n2,3',
        "One\n\nTwo,\n",
    ]
    frame = pd.DataFrame({"id": range(len(prompts)), "prompt": prompts})
    results = run(name, frame[columns].to_csv(sep=delimiter, index=False))
    assert [result["prompt"] for result in results] == list(frame["prompt"])


def test_standard_input_takes_a_format(sheaf, tiny_model, tmp_path):
    job = ["--model", tiny_model, "--prompts", "-", "--out", tmp_path, "--max-tokens", 1]
    sheaf("run", *job, "--prompts-format", "csv", input=table())
    assert [row["prompt"] for row in sheaf.export(tmp_path)] == [row[1] for row in ROWS[1:]]


def test_a_json_array_on_standard_input_is_not_taken_for_text(sheaf, tiny_model):
    job = ["run", "--model", tiny_model, "--prompts", "-", "--max-tokens", 1]
    for text in '[{"prompt": "a"}]', ' [\n  {"prompt": "a"}\n]', '["a", "b"]':
        assert "opens a JSON array" in sheaf(*job, input=text, status=2).stderr
    sheaf(*job, "--prompts-format", "txt", input='["a", "b"]')
    sheaf(*job, input="[INST] Hello")


def test_bad_rows_fail_alone(run):
    lines = [b"id,prompt", b'a,"open', b"b,fine", b"c,x,y", b"d", b'e,"x"y', b'f,5" nail']
    results = run("a.csv", b"\n".join([*lines, b"g,caf\xe9", b'h,"end', b"i,last"]), status=3)
    assert [row["prompt"] for row in results if not row["error"]] == ["fine", '5" nail', "last"]

    causes = {2: "quote", 4: "3 cells", 5: "1 cell,", 6: "closing quote", 8: "UTF-8", 9: "quote"}
    messages = [row["error"]["message"] for row in results if row["error"]]
    for message, (line, cause) in zip(messages, causes.items(), strict=True):
        assert message.startswith(f"line {line}: ") and cause in message


@pytest.mark.parametrize(
    ("name", "contents", "flags", "message"),
    [
        ("a.csv", "id,promt\n1,a\n", [], 'no column "prompt"; did you mean "promt"?'),
        ("a.csv", "review\na\n", ["--template", "{reviews}"], 'did you mean "review"?'),
        ("a.jsonl", '{"text": "a"}', ["--prompt-field", "txet"], 'did you mean "text"?'),
        ("a.csv", "prompt,settings.top_pp\na,1\n", [], 'did you mean "top_p"?'),
        ("a.csv", "prompt,Prompt\na,b\n", [], "both called"),
        ("a.csv", "Title\nprompt\na\n", [], "line 2 looks like the header"),
        ("a.csv", "prompt\na\n".encode("utf-16"), [], "UTF-16"),
        ("a.csv", "prompt\n", [], "holds no rows"),
        ("a.csv", "prompt\na\n", ["--template", "{prompt"], "write {{"),
    ],
)
def test_a_bad_file_is_refused(run, name, contents, flags, message):
    assert message in run(name, contents, *flags, status=2)


def test_settings_columns(run):
    header = "prompt;Settings.top_p;settings.stop;settings.ignore_eos\n"
    results = run("a.csv", header + 'a;0,5;"[""x"",""y""]";TRUE\nb;;;\nc;2;;\n', status=3)
    overrides = {"top_p": 0.5, "stop": ["x", "y"], "ignore_eos": True}
    assert results[0]["settings"] == {"max_tokens": 4} | overrides
    assert results[1]["settings"] == {"max_tokens": 4}
    assert "line 4: settings: top_p" in results[2]["error"]["message"]


def test_a_thousands_mark_is_not_taken_for_a_decimal_one(run):
    header = "prompt\tsettings.top_k\tsettings.repetition_penalty\n"
    *unclear, plain = run("a.tsv", header + "a\t1.000\t\nb\t1,000\t\nc\t2.0\t1,125\n", status=3)
    assert ["thousands mark" in result["error"]["message"] for result in unclear] == [True, True]
    assert plain["settings"] == {"max_tokens": 4, "top_k": 2, "repetition_penalty": 1.125}


def test_a_job_files_format_applies_to_prompts_from_a_flag(run, tmp_path):
    (tmp_path / "job.cfg").write_text('prompts_format = "csv";')
    results = run("a.txt", table(), tmp_path / "job.cfg")
    assert [result["prompt"] for result in results] == [row[1] for row in ROWS[1:]]


def test_a_template_is_its_whole_text_and_keeps_the_fields(run):
    row = {"key": "k", "text": "the end", "stars": 5, "id": "data"}
    template = r"{{{stars}}} Review: {text}\nLabel:\t"
    [made] = run("a.jsonl", jsonl(row), "--template", template, "--id-field", "key")
    [typed] = run("a.jsonl", jsonl({"id": "k", "prompt": "{5} Review: the end\nLabel:\t"}))
    assert made == typed | {"meta": row}


@pytest.mark.parametrize("side", ["left", "right"])
def test_truncation_spares_the_template(run, tiny_model, side):
    """A greedy result's logprob shows that the model read one of the prompts cut by hand."""
    tokenizer = Tokenizer.from_file(str(tiny_model / "tokenizer.json"))
    text = " ".join(f"é{number}" for number in range(150))
    flags = ["--temperature", 0, "--truncate-prompt", side]
    frame = "Review: {text}\nOf {name}:"
    [cut] = run("a.jsonl", jsonl({"text": text, "name": "x"}), *flags, "--template", frame)

    parts = [text[-size:] if side == "left" else text[:size] for size in range(1, len(text))]
    prompts = [frame.format(text=part, name="x") for part in parts]
    longest = [p for p in prompts if len(tokenizer.encode(p)) == cut["prompt_tokens"]]
    by_hand = run("a.jsonl", jsonl(*({"prompt": prompt} for prompt in longest)), *flags)
    assert cut["logprob"] in [result["logprob"] for result in by_hand]
    assert 256 - 4 - 2 <= cut["prompt_tokens"] <= 256 - 4
    assert cut["prompt_tokens"] + cut["truncated_tokens"] == len(tokenizer.encode(cut["prompt"]))


def read_export(sheaf, folder, *flags):
    exported = sheaf.export_bytes(folder, "--format", "csv", *flags)
    assert exported.startswith("\ufeff".encode())
    return pd.read_csv(io.BytesIO(exported), dtype=str, keep_default_na=False)


def test_data_is_not_exported_as_a_setting(sheaf, run):
    run("a.jsonl", jsonl({"prompt": "a", "settings.temperature": 0}))
    frame = read_export(sheaf, run.out)
    assert list(frame["meta.settings.temperature"]) == ["0"]
    assert "settings.temperature" not in frame


def test_pandas_reads_the_export_as_the_jsonl(sheaf, run):
    rows = [
        {"prompt": 'a "b",\nc', "text": "mine", "big": 10**30},
        {"prompt": "b", "meta.text": "é\r\n", "tags": ["x", {"y": "}"}], "settings": {"top_p": 1}},
        {"prompt": 5},
    ]
    results = run("a.jsonl", jsonl(*rows), "--n", 2, "--logprobs", 1, status=3)
    frame = read_export(sheaf, run.out)

    assert list(frame)[:5] == ["id", "meta.text", "big", "meta.meta.text", "tags"]
    assert list(frame.iloc[0, 1:3]) == ["mine", str(10**30)]
    assert frame["meta.meta.text"][2] == "é\r\n"
    assert json.loads(frame["tags"][2]) == rows[1]["tags"]
    assert list(frame["settings.top_p"]) == ["", "", "1.0", "1.0", "", ""]

    for result, cells in zip(results, frame.to_dict("records"), strict=True):
        assert cells["error.message"] == (result.pop("error") or {"message": ""})["message"]
        for name in result.keys() - {"meta", "settings"}:
            value = result[name]
            if isinstance(value, str):
                assert cells[name] in {guard + value.replace("\0", "\ufffd") for guard in ("", "'")}
            else:
                assert json.loads(cells[name] or "null") == value


def test_the_export_holds_no_formula(sheaf, run):
    notes = ["=1+1", " =1", "+A1", "-A1", "@SUM(1)", "\tx"]
    rows = [{"prompt": "a", "=note": note} for note in [*notes, "-1.5", "a\0b"]]
    run("a.jsonl", jsonl(*rows))
    guarded = ["'" + note for note in notes]
    assert list(read_export(sheaf, run.out)["'=note"]) == [*guarded, "-1.5", "a\ufffdb"]


def test_the_export_is_exact_without_the_guard(sheaf, run):
    notes = ["- one", "=1+1", "'quoted", "\tx", "@a,b"]
    run("a.jsonl", jsonl(*({"id": f"-a{i}", "prompt": "a", "=": n} for i, n in enumerate(notes))))
    frame = read_export(sheaf, run.out, "--no-spreadsheet-guard")
    assert list(frame["="]) == notes
    assert frame["id"][1] == "-a1"


def test_endless_field_names_share_a_column(sheaf, run):
    run("a.jsonl", jsonl({"prompt": "a"} | {f"f{i}": i for i in range(1002)}))
    frame = read_export(sheaf, run.out)
    assert frame["f999"][0] == "999"
    assert json.loads(frame["meta"][0]) == {"f1000": 1000, "f1001": 1001}
