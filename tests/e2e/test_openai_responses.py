"""Requests to /v1/responses, beside the chat requests that mean the same."""

import pytest
from chat_models import encode, make_model, render, say
from openai.types import ErrorObject
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

HELLO = [say("user", "Hello")]
SCHEMA = {"enum": ["yes", "no"]}


def chat(**body):
    return {"url": "/v1/chat/completions", "body": {"temperature": 0, "max_tokens": 6} | body}


def responses(**body):
    return {"url": "/v1/responses", "body": {"temperature": 0, "max_output_tokens": 6} | body}


def typed(line):
    assert line["error"] is None
    body = line["response"]["body"]
    if line["response"]["status_code"] == 400:
        return ErrorObject.model_validate(body["error"], strict=True)
    kind = Response if body["object"] == "response" else ChatCompletion
    return kind.model_validate(body, strict=True)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return make_model(tmp_path_factory.mktemp("models") / "chat")


@pytest.fixture
def ask(sheaf, tmp_path):
    """Runs requests as a job, and returns its results and its answers as the package's types."""

    def ask(model, requests, *flags, status=0):
        rows = [{"custom_id": str(place), **each} for place, each in enumerate(requests)]
        results = sheaf.run_rows(model, rows, tmp_path / "job", *flags, status=status)
        return results, list(map(typed, sheaf.export(tmp_path / "job", "--format", "openai")))

    return ask


def test_a_response_equals_a_chat(ask, model):
    items = [
        say("developer", [{"type": "input_text", "text": "Be kind."}]),
        say("user", "Hi", type="message"),
        say("assistant", [{"type": "output_text", "text": "Yes?", "annotations": []}], id="m"),
        *HELLO,
    ]
    talk = [say("system", "Be brief.\n\nBe kind."), say("user", "Hi"), say("assistant", "Yes?")]
    plain = {"tools": [], "tool_choice": "auto", "parallel_tool_calls": False, "store": False}
    plain |= {"prompt_cache_retention": "24h", "metadata": {"a": "b"}, "ignore_eos": True}
    format = {"type": "json_schema", "name": "a", "strict": True, "schema": SCHEMA}
    results, (full, same, listed, held) = ask(
        model,
        [
            responses(input=items, instructions="Be brief.", top_logprobs=2, **plain),
            chat(messages=talk + HELLO, logprobs=True, top_logprobs=2, **plain),
            responses(input="Hello", include=["message.output_text.logprobs"], truncation="auto"),
            responses(input="Hello", text={"format": format}, max_output_tokens=None),
        ],
    )

    (choice,) = same.choices
    (message,) = full.output
    assert results[0]["messages"] == talk + HELLO
    assert (full.output_text, message.status) == (choice.message.content, "incomplete")
    assert (full.status, full.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert (full.instructions, full.metadata, full.tools) == ("Be brief.", {"a": "b"}, [])
    assert full.usage.input_tokens == len(encode(model, render(talk + HELLO)))
    assert (full.usage.output_tokens, full.usage.total_tokens) == (6, same.usage.total_tokens)
    assert [each.model_dump() for each in message.content[0].logprobs] == [
        each.model_dump() for each in choice.logprobs.content
    ]

    assert results[2]["messages"] == HELLO
    assert len(listed.output[0].content[0].logprobs) == listed.usage.output_tokens
    assert (held.status, held.incomplete_details) == ("completed", None)
    assert held.output_text.strip() in ['"yes"', '"no"']


def test_earlier_calls_and_refusals_reach_the_template(ask, model):
    def call(id):
        return {"type": "function_call", "call_id": id, "name": "f", "arguments": '{"x": 1}'}

    def output(id, text):
        return {"type": "function_call_output", "call_id": id, "output": text}

    thought = {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Hm."}]}
    items = [*HELLO, thought, say("assistant", "Wait."), call("a"), call("b")]
    items += [output("a", "1"), output("b", [{"type": "input_text", "text": "2"}])]
    refusal = [{"type": "refusal", "refusal": "No."}]
    refusals = [say("assistant", None, refusal="No."), say("assistant", refusal)]
    (history, *refused), _ = ask(
        model,
        [
            responses(input=items),
            responses(input=[*HELLO, say("assistant", refusal), *HELLO]),
            *(
                chat(messages=[*HELLO, each, *HELLO])
                for each in [*refusals, say("assistant", "No.")]
            ),
        ],
    )

    function = {"name": "f", "arguments": '{"x": 1}'}
    calls = [{"id": id, "type": "function", "function": function} for id in "ab"]
    assert history["messages"] == [
        *HELLO,
        say("assistant", "Wait.", reasoning="Hm.", tool_calls=calls),
        say("tool", "1", tool_call_id="a"),
        say("tool", "2", tool_call_id="b"),
    ]
    assert len({(each["prompt_tokens"], each["logprob"]) for each in refused}) == 1


def test_a_chat_lists_the_logprobs_of_its_prompt(ask, model):
    (result,), (answer,) = ask(model, [chat(messages=HELLO, prompt_logprobs=1)])
    first, *rest = answer.prompt_logprobs
    assert first is None
    assert [int(next(iter(place))) for place in rest] == encode(model, render(HELLO))[1:]
    assert [next(iter(place.values()))["logprob"] for place in rest] == result["prompt_logprobs"][
        1:
    ]


def test_what_is_unsupported_fails_by_name(ask, model):
    image = [say("user", [{"type": "input_image", "image_url": "a"}])]
    bodies = {
        '"input" is missing': {"input": None},
        "input_image": {"input": image},
        "item 2": {"input": [*HELLO, {"type": "item_reference", "id": "a"}]},
        "encrypted": {"input": [{"type": "reasoning", "summary": [], "encrypted_content": "a"}]},
        "call_id": {"input": [{"type": "function_call_output", "output": "1"}]},
        "previous_response_id": {"previous_response_id": "a"},
        "reasoning.summary": {"reasoning": {"summary": "detailed"}},
        "text.verbosity": {"text": {"verbosity": "low"}},
        "text.format.schema": {"text": {"format": {"type": "json_schema"}}},
        "tool 1": {"tools": [{"type": "web_search"}]},
        "tool_choice": {"tool_choice": "required"},
        "include": {"include": ["file_search_call.results"]},
        "n must be 1": {"n": 2},
    }
    requests = [responses(**{"input": "Hello"} | body) for body in bodies.values()]
    for name, error in zip(bodies, ask(model, requests, status=3)[1], strict=True):
        assert name in error.message
