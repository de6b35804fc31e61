"""When a prompt is a user's message though the job does not say so, and how messages render."""

import json

import pytest
from chat_models import (
    CHATML,
    CLOSE,
    END,
    OPEN,
    TOKENS,
    encode,
    make_model,
    render,
    say,
    shown,
    shown_ids,
)

HELLO = [say("user", "Hello")]


def template(start, opening, closing, last_closing=None):
    """Turns in a family's form. ROLE in `opening` is the message's role."""
    ending = f"{{{{ {last_closing or closing!r} if loop.last else {closing!r} }}}}"
    return (
        f"{start}{{% for message in messages %}}{opening.replace('ROLE', '{{ message.role }}')}"
        f"{{{{ message.content }}}}{ending}{{% endfor %}}"
        f"{{% if add_generation_prompt %}}{opening.replace('ROLE', 'assistant')}{{% endif %}}"
    )


MISTRAL_TEMPLATE = (
    "<s>{% for message in messages %}{% if message.role == 'assistant' %}"
    "{{ message.content }}</s>{% else %}[INST]{{ message.content }}[/INST]{% endif %}{% endfor %}"
)

# Each family's special tokens, its turns, and the token with which a reply ends.
QWEN = TOKENS, CHATML, CLOSE
LLAMA = (
    ["<|begin_of_text|>", "<|end_of_text|>", "<|start_header_id|>", "<|eom_id|>", "<|eot_id|>"],
    template("<|begin_of_text|>", "<|start_header_id|>ROLE\n\n", "<|eot_id|>"),
    "<|eot_id|>",
)
GEMMA = (
    ["<bos>", "<eos>", "<start_of_turn>", "<end_of_turn>"],
    template("<bos>", "<start_of_turn>ROLE\n", "<end_of_turn>\n"),
    "<end_of_turn>",
)
MISTRAL = ["<s>", "</s>", "[INST]", "[/INST]"], MISTRAL_TEMPLATE, "</s>"
GLM_ENDS = [END, "<|user|>", "<|observation|>"]
GLM = [*GLM_ENDS, "[gMASK]", "<|assistant|>"], template("[gMASK]", "<|ROLE|>\n", ""), "<|user|>"
OSS_ENDS = ["<|return|>", END, "<|call|>"]
OSS = (
    [*OSS_ENDS, "<|start|>", "<|message|>", "<|end|>"],
    template("", "<|start|>ROLE<|message|>", "<|end|>", "<|return|>"),
    "<|return|>",
)

# As published: the family, whether there is a template, eos_token_id and the tokenizer's eos_token.
# Last is whether the model is tuned for chat, or None where only its user can say.
PUBLISHED = {
    "Qwen2.5-0.5B": (QWEN, True, [END], END, None),
    "Qwen2.5-7B-Instruct": (QWEN, True, [CLOSE, END], CLOSE, True),
    "Qwen3-0.6B-Base": (QWEN, True, [END], END, False),
    "Qwen3-1.7B-Base": (QWEN, True, [END], CLOSE, False),  # its first revision
    "Qwen3-0.6B": (QWEN, True, [CLOSE, END], CLOSE, True),
    "Qwen3.5-9B": (QWEN, True, [END], CLOSE, True),
    "Llama-3.2-1B": (LLAMA, False, ["<|end_of_text|>"], "<|end_of_text|>", False),
    "Llama-3.2-1B-Instruct": (LLAMA, True, LLAMA[0][1::2] + LLAMA[0][4:], "<|eot_id|>", True),
    "gemma-3-1b-pt": (GEMMA, False, ["<eos>"], "<eos>", False),
    "gemma-3-1b-it": (GEMMA, True, ["<eos>", "<end_of_turn>"], "<eos>", True),
    "gemma-2b-it": (GEMMA, True, ["<eos>"], "<eos>", True),
    "Mistral-7B-v0.1": (MISTRAL, False, ["</s>"], "</s>", False),
    "Mistral-Nemo-Instruct-2407": (MISTRAL, True, ["</s>"], "</s>", True),
    "glm-4-9b-hf": (GLM, False, GLM_ENDS, END, False),
    "GLM-4-32B-Base-0414": (GLM, True, GLM_ENDS, END, False),
    "GLM-4.5": (GLM, True, GLM_ENDS, END, True),
    "gpt-oss-20b": (OSS, True, OSS_ENDS, "<|return|>", True),
}


@pytest.fixture
def model(tmp_path):
    return make_model(tmp_path / "model")


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_models(sheaf, tmp_path, name):
    (tokens, turns, reply_end), has_template, ends, eos_token, is_tuned = PUBLISHED[name]
    source = turns if has_template else None
    model = make_model(tmp_path / name, source, tokens, ends, eos_token=eos_token)
    job = ["run", "--model", model, "--prompt", "Hello", "--max-tokens", 1, "--threads", 1]
    if is_tuned is None:
        assert "--chat=false" in sheaf(*job, status=2).stderr
        return

    done = sheaf(*job, "--out", tmp_path / "out")
    assert f"defaults: chat {'on' if is_tuned else 'off'} (" in done.stderr
    status = sheaf.status(tmp_path / "out")
    text = render(HELLO, turns) if is_tuned else "Hello"
    assert status["prompt_tokens"] == len(encode(model, text))

    more_ends = {eos_token, *([reply_end] if has_template else [])} - set(ends)
    found = status["header"]["seal"]["defaults"]["end_token_ids"]
    assert found == [encode(model, token)[0] for token in more_ends]


def test_an_undecided_model_needs_a_flag_only_for_plain_prompts(sheaf, tmp_path):
    model = make_model(tmp_path / "model", ends=[END])
    rows = [{"messages": HELLO}, {"prompt_token_ids": [1]}, {"prompt": render(HELLO)}]
    chat = encode(model, render(HELLO))
    assert shown_ids(sheaf, model, rows) == [chat, [1], chat]

    rows = [{"prompt": "Hello"}]
    assert shown_ids(sheaf, model, rows, "--chat") == [chat]
    assert shown_ids(sheaf, model, rows, "--chat=false") == [encode(model, "Hello")]


def test_what_stays_raw_unless_chat_is_asked_for(sheaf, model):
    request = {"custom_id": "r", "url": "/v1/completions", "body": {"prompt": "Hello"}}
    rows = [
        {"prompt": "Hello"},
        {"prompt": "Hello", "continuation": "!"},
        request,
        {"prompt": render(HELLO)},
        {"prompt_token_ids": [1]},
    ]
    automatic = shown(sheaf, model, rows)["prompts"]
    assert [prompt["chat"] for prompt in automatic] == [True, False, False, False, False]
    texts = [render(HELLO), "Hello!", "Hello", render(HELLO)]
    assert [prompt["token_ids"] for prompt in automatic[:4]] == [encode(model, t) for t in texts]

    assert "but 4 of 5 prompts stay raw" in shown(sheaf, model, rows)["defaults"][0]

    asked = shown(sheaf, model, rows, "--chat")["prompts"]
    assert [prompt["chat"] for prompt in asked] == [True, True, True, True, False]


@pytest.mark.parametrize("flags", [["--template", "{text}"], ["--prompt-field", "text"]])
def test_a_field_that_looks_rendered_is_still_a_message(sheaf, model, flags):
    (prompt,) = shown(sheaf, model, [{"text": render(HELLO)}], *flags)["prompts"]
    assert prompt["text"] == render([say("user", render(HELLO))])
    assert prompt["plain_spellings"] == 3


def test_a_template_that_writes_turns_must_say_which_it_means(sheaf, model):
    flags = ["--template", render([say("user", "{prompt}")])]
    assert (
        "--chat=false" in sheaf("run", "--model", model, "--prompt", "a", *flags, status=2).stderr
    )
    ids = shown_ids(sheaf, model, [{"prompt": "Hello"}], *flags, "--chat=false")
    assert ids == [encode(model, render(HELLO))]


def test_show_prints_prompts(sheaf, model):
    printed = sheaf("check", "--model", model, "--prompt", "Hello", "--show", 3).stdout
    count = len(encode(model, render(HELLO)))
    assert printed.startswith(f"--- 0 (line 1, chat, {count} tokens)\n{render(HELLO)}\n---\n")


def test_a_template_of_the_job(sheaf, tmp_path):
    model = make_model(tmp_path / "model", None, ends=[END])
    own = template("", "<|im_start|>ROLE: ", "<|im_end|>")
    (tmp_path / "own.jinja").write_text(own)
    job = ["run", "--model", model, "--prompt", "Hello", "--out", tmp_path / "out"]
    sheaf(*job, "--chat-template", tmp_path / "own.jinja", "--max-tokens", 1)

    status = sheaf.status(tmp_path / "out")
    assert status["prompt_tokens"] == len(encode(model, render(HELLO, own)))
    assert status["header"]["seal"]["defaults"]["end_token_ids"] == encode(model, CLOSE)

    (tmp_path / "own.jinja").write_text(own + " ")
    changed = sheaf(*job, "--chat-template", tmp_path / "own.jinja", status=2)
    assert "chat_template is not what it was" in changed.stderr


def test_keys_that_the_template_would_ignore_are_refused(sheaf, tmp_path):
    model = make_model(tmp_path / "model", "{{ messages[-1].content }}<|im_end|>{{ thinks }}")
    job = ["check", "--model", model, "--prompt", "Hello"]
    assert "leaves out a system message" in sheaf(*job, "--system", "A", status=2).stderr
    typo = sheaf(*job, "--chat-template-kwargs", '{"think": true}', status=2)
    assert 'no variable "think"' in typo.stderr


def test_system_and_template_come_from_files(sheaf, model, tmp_path):
    (tmp_path / "system.txt").write_text("Be\nbrief.\n", "utf-8-sig", newline="\r\n")
    (tmp_path / "template.txt").write_text("2 \\times {n}?\n")
    files = ["--system", f"@{tmp_path}/system.txt", "--template", f"@{tmp_path}/template.txt"]
    messages = [say("system", "Be\nbrief."), say("user", "2 \\times 3?")]
    assert shown_ids(sheaf, model, [{"n": 3}], *files) == [encode(model, render(messages))]

    ids = shown_ids(sheaf, model, [{"n": 3}], "--template", "@@{n}")
    assert ids == [encode(model, render([say("user", "@3")]))]
    job = ["check", "--model", model]
    assert "nowhere" in sheaf(*job, "--prompt", "a", "--system", "@nowhere", status=2).stderr
    assert "does not read a file" in sheaf(*job, "--prompt", files[1], status=2).stderr


@pytest.mark.parametrize("trims", [False, True])
def test_the_final_message_is_continued(sheaf, tmp_path, trims):
    source = CHATML.replace("message.content", "message.content | trim") if trims else CHATML
    model = make_model(tmp_path / "model", source)
    messages = [*HELLO, say("assistant", "It is ")]
    switches = {"continue_final_message": True, "add_generation_prompt": False}
    rows = [
        {"messages": messages, "continue_final_message": True},
        {"messages": messages, "chat_template_kwargs": switches},
        {
            "custom_id": "r",
            "url": "/v1/chat/completions",
            "body": {"messages": messages} | switches,
        },
    ]
    expected = encode(model, render(HELLO) + ("It is" if trims else "It is "))
    assert shown_ids(sheaf, model, rows) == [expected] * 3

    rows = [{"messages": messages}, {"messages": messages, "continue_final_message": False}]
    ids = shown_ids(sheaf, model, rows, "--continue-final-message")
    assert ids == [expected, encode(model, render(messages, source))]

    both = {"messages": messages, **dict.fromkeys(switches, True)}
    (failure,) = shown(sheaf, model, [both], status=3)["failures"]
    assert "cannot both be true" in failure["message"]


def test_messages_as_the_openai_client_writes_them(sheaf, tmp_path):
    source = CHATML.replace("{% for call", "{{ 'tool_calls' in message }}{% for call")
    model = make_model(tmp_path / "model", source)

    def call(content, arguments):
        function = {"name": "weather", "arguments": arguments}
        return say("assistant", content, tool_calls=[{"function": function}])

    city = {"city": "Tromsø"}
    clean = [*HELLO, call("", city), say("assistant", ""), *HELLO]
    nulls = say("assistant", None, tool_calls=None, refusal=None)
    written = [*HELLO, call(None, json.dumps(city)), nulls, *HELLO]
    ids = shown_ids(sheaf, model, [{"messages": clean}, {"messages": written}])
    assert ids == [encode(model, render(clean, source))] * 2

    (failure,) = shown(sheaf, model, [{"messages": [call(None, "{")]}], status=3)["failures"]
    assert "message 1: the arguments of a tool call" in failure["message"]


def test_a_chat_job_exports_continuations_with_their_conversation(sheaf, model, tmp_path):
    flags = ["--system", "Be brief.", "--max-tokens", 4, "--threads", 1]
    (made,) = sheaf.run_rows(model, [{"prompt": "Hello"}], tmp_path / "made", *flags)
    rows = sheaf.export(tmp_path / "made", "--format", "continuation-ids")
    assert rows[0]["messages"] == [say("system", "Be brief."), *HELLO]

    (scored,) = sheaf.run_rows(model, rows, tmp_path / "scored")
    assert (scored["prompt_tokens"], scored["logprob"]) == (made["prompt_tokens"], made["logprob"])


def test_a_resumed_job_keeps_its_decision(sheaf, tmp_path):
    model = make_model(tmp_path / "tuned-instruct", ends=[END])
    rows = [{"prompt": "Hello"}, {"prompt": OPEN}]
    made = sheaf.run_rows(model, rows, tmp_path / "out", "--max-tokens", 1)
    renamed = model.rename(tmp_path / "plain")
    assert sheaf.run_rows(renamed, rows, tmp_path / "out") == made

    refused = sheaf("run", "--out", tmp_path / "out", "--chat", status=2)
    assert "line 2 was read without chat" in refused.stderr
