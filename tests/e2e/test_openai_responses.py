"""Requests to /v1/responses, beside the chat requests that mean the same."""

import json
import re

import pytest
from chat_models import CLOSE, OPEN, encode, make_model, render, say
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

    def ask(model, requests, out="job", status=0):
        rows = [{"custom_id": str(place), **each} for place, each in enumerate(requests)]
        results = sheaf.run_rows(model, rows, tmp_path / out, status=status)
        return results, list(map(typed, sheaf.export(tmp_path / out, "--format", "openai")))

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
    (result,), (answer,) = ask(model, [chat(messages=HELLO, extra_body={"prompt_logprobs": 1})])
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


THINKING_AND_CALLING = (
    "{% if tools %}{{ tools | tojson }}{% endif %}"
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{% if message.reasoning_content %}<think>{{ message.reasoning_content }}</think>{% endif %}"
    "{{ message.content }}{% for call in message.tool_calls %}"
    '<tool_call>\n{"name": "{{ call.function.name }}", '
    '"arguments": {{ call.function.arguments | tojson }}}\n</tool_call>{% endfor %}<|im_end|>\n'
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n<think>"
    "{% if enable_thinking is false %}</think>{% endif %}{% endif %}"
)
MARKERS = ["<think>", "</think>", "<tool_call>", "</tool_call>"]
ARGUMENTS = {
    "type": "object",
    "properties": {"x": {"enum": [1, 2]}},
    "required": ["x"],
    "additionalProperties": False,
}


@pytest.fixture(scope="module")
def thinker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "thinker"
    return make_model(folder, THINKING_AND_CALLING, [OPEN, CLOSE, *MARKERS])


def test_reasoning_is_apart_from_the_answer(ask, thinker):
    thinks = {"thinking_budget": 3, "regex": "[a-c]{2}", "top_logprobs": 1}
    results, (talk, response, cut, *off) = ask(
        thinker,
        [
            chat(messages=HELLO, logprobs=True, reasoning_effort="high", max_tokens=20, **thinks),
            responses(input="Hello", reasoning={"effort": "high"}, max_output_tokens=20, **thinks),
            responses(input="Hello", max_output_tokens=2),
            chat(messages=HELLO, reasoning_effort="none"),
            responses(input="Hello", reasoning={"effort": "none", "summary": "auto"}),
        ],
    )

    (choice,) = talk.choices
    thought, message = response.output
    assert choice.message.reasoning == choice.message.reasoning_content == results[0]["reasoning"]
    assert thought.content[0].text == choice.message.reasoning != ""
    assert re.fullmatch("[a-c]{2}", response.output_text)
    for tokens in choice.logprobs.content, message.content[0].logprobs:
        assert "".join(each.token for each in tokens) == choice.message.content

    count = 3 + len(encode(thinker, "</think>"))
    assert talk.usage.completion_tokens_details.reasoning_tokens == count
    assert response.usage.output_tokens_details.reasoning_tokens == count

    assert [(item.type, item.status) for item in cut.output] == [("reasoning", "incomplete")]
    assert off[0].usage.completion_tokens_details.reasoning_tokens == 0
    assert [item.type for item in off[1].output] == ["message"]


def test_calls_are_answered_and_can_be_sent_back(ask, thinker):
    function = {"name": "f", "parameters": ARGUMENTS}
    nested = [{"type": "function", "function": function}]
    flat = [{"type": "function", **function, "strict": None}]
    once = {"parallel_tool_calls": False, "thinking_budget": 2}
    named = {"type": "function", "name": "f"}
    results, (talk, response) = ask(
        thinker,
        [
            chat(messages=HELLO, tools=nested, tool_choice="required", max_tokens=None, **once),
            responses(input="Hello", tools=flat, tool_choice=named, max_output_tokens=None, **once),
        ],
    )

    (choice,) = talk.choices
    (call,) = choice.message.tool_calls
    assert (choice.finish_reason, choice.message.content) == ("tool_calls", None)
    assert call.function.name == "f" and json.loads(call.function.arguments)["x"] in [1, 2]

    thought, item = response.output
    assert (item.name, item.arguments) == ("f", call.function.arguments)
    assert (response.status, response.parallel_tool_calls) == ("completed", False)
    assert (response.tools[0].parameters, response.tool_choice.name) == (ARGUMENTS, "f")
    assert response.usage.input_tokens == talk.usage.prompt_tokens

    # The next turn, as each API's client builds it.
    output = {"type": "function_call_output", "call_id": item.call_id, "output": "3"}
    items = [*HELLO, thought.model_dump(), item.model_dump(), output]
    messages = [*HELLO, choice.message.model_dump(), say("tool", "3", tool_call_id=call.id)]
    requests = [chat(messages=messages, tools=nested), responses(input=items, tools=flat)]
    (one, other), _ = ask(thinker, requests, out="next")
    assert one["prompt_tokens"] == other["prompt_tokens"] > results[0]["prompt_tokens"]
    assert one["logprob"] == other["logprob"]
