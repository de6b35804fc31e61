"""Tools. A tiny random model writes whatever the grammar allows, and jsonschema judges that."""

import csv
import io
import json
import re
import subprocess

import jsonschema
import pyarrow.parquet
import pytest
from chat_models import CLOSE, END, OPEN, encode, encode_with_data, make_model, render, say, shown
from files import json_lines, write_rows
from tokenizers import Tokenizer
from tool_models import (
    FORMATS,
    GRANITE,
    NAMES,
    make_thinking_tool_model,
    make_tool_model,
    template_of,
)

POINT = {"type": "object", "properties": {"y": {"enum": [None, "7", 8]}}, "required": ["y"]}
SCHEMAS = {
    "go": {
        "type": "object",
        "properties": {
            "to": {"type": "string", "maxLength": 3},
            "n": {"anyOf": [{"enum": [1, 2]}, {"type": "string", "pattern": "^[1-4]$"}]},
            "at": {"type": "array", "items": POINT, "maxItems": 1},
        },
        "required": ["to", "n"],
        "additionalProperties": False,
    },
    "go_on": {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]},
}
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": schema}}
    for name, schema in SCHEMAS.items()
]
HELLO = [say("user", "Hi")]


def run(sheaf, model, rows, *flags):
    prompts = write_rows(model.with_name("rows.jsonl"), rows)
    out = model.with_name("out")
    sheaf("run", "--model", model, "--prompts", prompts, "--out", out, *flags, status=None)
    return sheaf.export(out)


def row(**settings):
    return {"messages": HELLO, "tools": TOOLS, "settings": {"temperature": 1} | settings}


def favouring(model, *tokens, bias=100):
    return {str(encode(model, token)[0]): bias for token in tokens}


def spelled(model, result):
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    return tokenizer.decode(result["token_ids"], skip_special_tokens=False)


def check_calls(result):
    assert result["error"] is None and result["tool_calls"]
    for call in result["tool_calls"]:
        assert re.fullmatch("[0-9A-Za-z]{9}", call["id"])
        jsonschema.validate(call["function"]["arguments"], SCHEMAS[call["function"]["name"]])


@pytest.mark.parametrize("name", NAMES)
def test_a_forced_call_is_valid(sheaf, tmp_path, name):
    model = make_tool_model(tmp_path / "model", name)
    thinking = {"thinking_budget": 2} if name == "harmony" else {}
    rows = [
        row(n=12, **thinking) | {"tool_choice": "required", "parallel_tool_calls": False},
        row(n=12, **thinking) | {"tool_choice": {"type": "function", "function": {"name": "go"}}},
    ]
    results = run(sheaf, model, rows)

    for result in results:
        check_calls(result)
        [call] = result["tool_calls"]
        assert result["text"] == ""
        assert ("go_on" in spelled(model, result)) == (call["function"]["name"] == "go_on")
    assert {result["tool_calls"][0]["function"]["name"] for result in results[12:]} == {"go"}

    outputs = {tuple(result["token_ids"]) for result in results}
    assert len({result["tool_calls"][0]["id"] for result in results}) == len(outputs) > 4


@pytest.mark.parametrize("name", ["gemma-4", "qwen-xml"])
def test_items_and_keys_of_arguments_do_not_repeat(sheaf, tmp_path, name):
    letter = {"type": "string", "pattern": "^[abc]$"}
    properties = {
        "items": {"type": "array", "items": letter, "uniqueItems": True, "minItems": 3},
        "keys": {"type": "object", "propertyNames": letter, "minProperties": 3}
        | {"additionalProperties": {"type": "boolean"}},
    }
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    tools = [{"type": "function", "function": {"name": "go", "parameters": schema}}]
    forced = {"tools": tools, "tool_choice": "required", "parallel_tool_calls": False}

    for result in run(sheaf, make_tool_model(tmp_path / "model", name), [row(n=6) | forced]):
        [call] = result["tool_calls"]
        jsonschema.validate(call["function"]["arguments"], schema)


def test_a_call_that_the_model_opens_is_held_to_the_schemas(sheaf, tmp_path):
    model = make_tool_model(tmp_path / "model", "mistral-args")
    sometimes = favouring(model, "[TOOL_CALLS]", CLOSE, bias=7) | favouring(model, "[ARGS]")
    always = favouring(model, "[TOOL_CALLS]", "[ARGS]")
    rows = [
        row(logit_bias=always, max_tokens=3),
        row(logit_bias=always, max_tokens=5) | {"tool_choice": "none"},
        row(logit_bias=always) | {"parallel_tool_calls": False},
        row(logit_bias=sometimes, n=40),
    ]
    cut, forbidden, single, *free = run(sheaf, model, rows)

    assert cut["error"]["code"] == "incomplete" and cut["tool_calls"] == []
    assert forbidden["finish_reason"] == "length" and forbidden["tool_calls"] == []
    assert "[TOOL_CALLS]" not in spelled(model, forbidden)
    check_calls(single)
    assert len(single["tool_calls"]) == 1

    finished = [result for result in free if result["finish_reason"] == "stop"]
    for result in finished:
        text, *calls = spelled(model, result).split("[TOOL_CALLS]")
        text = text.replace(CLOSE, "").replace(OPEN, "").replace(END, "")
        assert result["text"] == (text.rstrip(" \t\n\v\f\r") if calls else text)
        assert len(result["tool_calls"]) == len(calls)
        if calls:
            check_calls(result)
    assert {min(len(result["tool_calls"]), 2) for result in finished} == {0, 1, 2}
    assert any(result["text"] and result["tool_calls"] for result in finished)


def read_calls(sheaf, model, template, tools, replies):
    request = {"template": template, "tokenizer": f"{model}/tokenizer.json", "tools": tools}
    lines = json_lines(request | {"reply": reply} for reply in replies)
    program = sheaf.path.parent / "tests" / "read_calls"
    done = subprocess.run([program], input=lines, capture_output=True, encoding="utf-8", check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("name", FORMATS)
def test_a_call_that_the_template_writes_is_read_back(sheaf, tmp_path, name):
    given = {"a": 'é "b"\n<i>{c}</i> </function>\n', "b": "12", "c": -1.5, "d": [1]}
    kinds = {"a": "string", "b": "string", "c": ["number", "string"], "d": "array"}
    schema = {"properties": {key: {"type": kind} for key, kind in kinds.items()}}
    tools = [{"function": {"name": "f", "parameters": schema}}]
    call = {"id": "abcdefghi", "function": {"name": "f", "arguments": given}}

    template = template_of(name)
    whole = render([say("model", "", tool_calls=[call])], template)
    reply = whole.partition("model\n")[2].partition(CLOSE)[0]
    model = make_tool_model(tmp_path / "model", name)
    [answer] = read_calls(sheaf, model, template, tools, [reply])

    assert (answer["format"], answer["auto"], answer["required"]) == (name, True, True)
    assert [(tool, json.loads(text)) for tool, text in answer["calls"]] == [("f", given)]


def test_small_granite_models_open_calls_with_ordinary_text(sheaf, tmp_path):
    reply = 'A <tool <|b <tool_call>[{"arguments": {"ok": true}, "name": "go_on"}]'
    model = make_tool_model(tmp_path / "model", "granite-3")
    replies = [reply, reply.replace("true", "1"), "A <tool_call> b"]
    good, *bad = read_calls(sheaf, model, GRANITE, TOOLS, replies)

    assert (good["text"], good["calls"]) == ("A <tool <|b", [["go_on", '{"ok":true}']])
    assert [answer["auto"] for answer in [good, *bad]] == [True, False, False]


def test_gpt_oss_answers_or_calls_after_its_thinking(sheaf, tmp_path):
    model = make_tool_model(tmp_path / "model", "harmony")
    bias = favouring(model, "<|channel|>", bias=12) | favouring(model, "<|return|>", bias=6)
    results = run(sheaf, model, [row(n=60, thinking_budget=2, logit_bias=bias)])

    finals = [result for result in results if "final<|message|>" in spelled(model, result)]
    for result in finals:
        answer = spelled(model, result).partition("final<|message|>")[2]
        if "<|" not in answer.removesuffix("<|return|>"):
            assert result["text"] == answer.removesuffix("<|return|>")
    for result in results:
        if "to=functions" in spelled(model, result).replace(" ", "") and not result["error"]:
            check_calls(result)
    assert any(result["text"] for result in finals)


@pytest.mark.parametrize(
    ("name", "opening", "closing", "markers"),
    [
        ("qwen-xml", "<think>", "\n</think>\n\n", ["<think>", "</think>"]),
        ("gemma-4", "<|channel>thought", "\n<channel|>", ["<|channel>", "<channel|>"]),
    ],
)
def test_calls_follow_the_thinking(sheaf, tmp_path, name, opening, closing, markers):
    model = make_thinking_tool_model(tmp_path / "model", name, opening, closing, markers)
    bias = favouring(model, markers[0], FORMATS[name][3][0], bias=30)
    common = {"n": 8, "seed": 1, "thinking_budget": 3, "logit_bias": bias, "frequency_penalty": 2}
    rows = [
        row(**common, **method) | {"tool_choice": choice, "parallel_tool_calls": False}
        for method in [{}, {"draft_ngram": 1}]
        for choice in ["auto", "required"]
    ]
    results = run(sheaf, model, rows)

    for result in results:
        check_calls(result)
        assert ("reasoning" in result) == spelled(model, result).startswith(opening)
        assert len(result["tool_calls"]) == 1

        # The bias brings the opening again, where it is only text.
        assert result["text"].replace(opening, "") == ""
    for of_row in results[:8], results[8:16]:
        assert any("reasoning" in result for result in of_row)

    tokens = [result["token_ids"] for result in results]
    assert tokens[:16] == tokens[16:]


def test_a_reply_without_calls_follows_the_schema_for_text(sheaf, tmp_path):
    model = make_tool_model(tmp_path / "model", "mistral-args")
    schema = {"type": "object", "properties": {"a": {"const": 1}}, "required": ["a"]}
    bias = favouring(model, "[TOOL_CALLS]", bias=5) | favouring(model, "[ARGS]", CLOSE)
    results = run(sheaf, model, [row(n=24, json_schema=schema, logit_bias=bias)])

    for result in results:
        if result["tool_calls"]:
            check_calls(result)
        else:
            assert result["error"] is None and json.loads(result["text"]) == {"a": 1}
    assert {bool(result["tool_calls"]) for result in results} == {False, True}


def test_a_stop_string_and_a_drafter_leave_calls_whole(sheaf, tmp_path):
    model = make_tool_model(tmp_path / "model", "gemma-4")
    forced = {"tool_choice": "go"}
    rows = [row(n=4, seed=1, **more) | forced for more in [{}, {"stop": "to"}, {"draft_ngram": 2}]]
    results = run(sheaf, model, rows)

    for result in results:
        check_calls(result)
    calls = [result["tool_calls"] for result in results]
    assert calls[:4] == calls[4:8] == calls[8:]


@pytest.mark.parametrize("skips", [True, False])
def test_a_stop_string_next_to_a_special_marker_leaves_the_call_whole(sheaf, tmp_path, skips):
    model = make_tool_model(tmp_path / "model", "gemma-4")
    bias = favouring(model, "<|tool_call>", bias=30) | favouring(model, "~", bias=60)
    common = {"skip_special_tokens": skips, "seed": 1}
    rows = [
        row(stop="call", logit_bias=favouring(model, "<|tool_call>"), **common)
        | {"parallel_tool_calls": False},
        row(stop="~", logit_bias=bias, **common) | {"tool_choice": "required"},
    ]
    at_start, at_end = run(sheaf, model, [each | {"tools": TOOLS[1:]} for each in rows])

    check_calls(at_start)
    check_calls(at_end)
    assert spelled(model, at_end).endswith("<tool_call|>~")


def test_the_template_gets_the_tools_as_data(sheaf, tmp_path):
    listing = "{{ tools | tojson }}{{ tool_choice }}"
    template = template_of("hermes", listing)
    named = [{"name": "default", "template": "x"}, {"name": "tool_use", "template": template}]
    model = make_model(tmp_path / "model", named)

    def tools(description):
        return [{"type": "function", "function": {"name": "f", "description": description}}]

    (tmp_path / "tools.json").write_text(json.dumps(tools("the job's")))
    rows = [{"messages": HELLO}, {"messages": HELLO, "tools": tools(CLOSE)}]
    flags = ["--tools", f"@{tmp_path}/tools.json", "--tool-choice", "required"]
    prompts = shown(sheaf, model, rows, *flags)["prompts"]

    text = render(HELLO, template, tools=tools("DATA"), tool_choice="required")
    expected = [encode_with_data(model, text, data) for data in ["the job's", CLOSE]]
    assert [prompt["token_ids"] for prompt in prompts] == expected


def test_what_cannot_work_is_refused(sheaf, tmp_path):
    model = make_tool_model(tmp_path / "model", "hermes")
    impossible = [{"function": {"name": "f", "parameters": {"type": "string"}}}, *TOOLS]
    rows = {
        "no tool is named": row() | {"tool_choice": "stop"},
        "there are no tools": {"messages": HELLO, "tool_choice": "required"},
        "the parameters of f": row() | {"tools": impossible},
        "also named go": row() | {"tools": TOOLS + TOOLS},
        "need tool_choice none": row(regex="a"),
        "raw prompt": {"prompt_token_ids": [1], "settings": {"tools": TOOLS}},
    }
    for words, result in zip(rows, run(sheaf, model, rows.values()), strict=True):
        assert words in result["error"]["message"]

    job = ["check", "--model", model, "--prompt", "Hi", "--tools", json.dumps(TOOLS)]
    for words, listing in [("leaves them out", ""), ("no format", "{{ tools }}")]:
        (tmp_path / "other.jinja").write_text(listing + "{{ messages }}")
        assert words in sheaf(*job, "--chat-template", tmp_path / "other.jinja", status=2).stderr


def test_each_export_has_the_calls(sheaf, tmp_path):
    model = make_tool_model(tmp_path / "model", "gemma-4")
    [result] = run(sheaf, model, [row() | {"tool_choice": "go_on"}])
    [call] = result["tool_calls"]
    arguments = json.dumps(call["function"]["arguments"], separators=(",", ":"))
    out = tmp_path / "out"

    assert sheaf("export", out, "--format", "text").stdout == f"call: go_on {arguments}\n"
    table = sheaf.export_bytes(out, "--format", "csv").decode("utf-8-sig")
    assert json.loads(next(csv.DictReader(io.StringIO(table)))["tool_calls"]) == [call]

    sheaf("export", out, "--out", tmp_path / "out.parquet")
    [[stored]] = pyarrow.parquet.read_table(tmp_path / "out.parquet")["tool_calls"].to_pylist()
    assert stored == call | {"function": {"name": "go_on", "arguments": arguments}}

    rows = sheaf.export(out, "--format", "continuation-ids")
    (tmp_path / "again").mkdir()
    [scored] = run(sheaf, model.rename(tmp_path / "again" / "model"), rows)
    assert scored["logprob"] == result["logprob"]
