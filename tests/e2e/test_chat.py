"""Chat. The reference for a conversation is a row of the token ids that jinja2 and `tokenizers`
make of it: both must give the same bits."""

import json
import shutil

import pytest
from files import write_rows
from jinja2.sandbox import ImmutableSandboxedEnvironment
from openai.types.chat import ChatCompletion
from tokenizers import Tokenizer
from tokenizers.processors import TemplateProcessing

BOS = "<|endoftext|>"
BOS_ID = 502
CONTEXT = 256
TEMPLATE = """{{ bos_token }}
{%- for message in messages %}
    {% if message.content == 'boom' %}{{ raise_exception('no explosions') }}{% endif %}
[{{ message.role }}] {{ message.content | trim }}{{ eos_token }}
{% endfor %}
{% if add_generation_prompt %}[assistant]{% endif %}
{% if mood is defined %} ({{ mood }}){% endif %}"""
SETTINGS = ["--max-tokens", 4, "--temperature", 0, "--threads", 1]


def say(role, content):
    return {"role": role, "content": content}


HELLO = [say("user", "Hello")]
TALK = [say("system", "Be kind."), say("user", " é\0 "), say("assistant", "No."), *HELLO]


def render(messages, template=TEMPLATE, **variables):
    environment = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
    known = {"bos_token": BOS, "eos_token": "</s>", "add_generation_prompt": True}
    return environment.from_string(template).render(messages=messages, **known | variables)


def encode(model, text):
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    return tokenizer.encode(text, add_special_tokens=False).ids


def write_config(model, template, eos_token="</s>"):
    config = {
        "chat_template": template,
        "bos_token": {"content": BOS, "special": True},
        "eos_token": eos_token,
        "add_bos_token": True,
        "model_max_length": 10**30,
    }
    (model / "tokenizer_config.json").write_text(json.dumps(config))


def outputs(results):
    return [(each["prompt_tokens"], each["token_ids"], each["logprob"]) for each in results]


@pytest.fixture
def model(tiny_model, tmp_path):
    """The tiny model with TEMPLATE, and a tokenizer that puts BOS before a plain prompt. Its name
    keeps chat off unless a test asks for it."""
    folder = shutil.copytree(tiny_model, tmp_path / "base")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.post_processor = TemplateProcessing(
        single=f"{BOS} $A", special_tokens=[(BOS, BOS_ID)]
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    write_config(folder, TEMPLATE)
    return folder


@pytest.fixture
def run(sheaf, model, tmp_path):
    """Runs rows as a new job in tmp_path/out, and returns its results."""

    def run_rows(rows, *flags, status=0, model=model, settings=SETTINGS):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        prompts = write_rows(tmp_path / "rows.jsonl", rows)
        job = ["--model", model, "--prompts", prompts, "--out", tmp_path / "out"]
        sheaf("run", *job, *settings, *flags, status=status)
        return sheaf.export(tmp_path / "out")

    return run_rows


@pytest.fixture
def expect(run, model):
    """The outputs for rendered texts."""

    def expected(texts, *flags, model=model, **fields):
        rows = [{"prompt_token_ids": encode(model, text), **fields} for text in texts]
        return outputs(run(rows, *flags, model=model))

    return expected


def test_messages_are_rendered_with_one_bos_and_come_back(run, expect):
    parts = [say("developer", [{"type": "text", "text": text} for text in "ab"]), *HELLO]
    results = run([{"messages": TALK}, {"messages": parts}, {"prompt": render(TALK)}])

    assert [each.get("messages") for each in results] == [TALK, parts, None]
    assert [each["prompt"] for each in results] == [None, None, render(TALK)]
    joined = [say("system", "a\nb"), *HELLO]
    assert outputs(results) == expect([render(TALK), render(joined), render(TALK)])


def test_a_prompt_gets_a_bos_unless_it_begins_with_one(run, model):
    hello = encode(model, "Hello")
    cases = {
        "Hello": [BOS_ID, *hello],
        f"{BOS}Hello": [BOS_ID, *hello],
        BOS: [BOS_ID],
        f"{BOS}{BOS}Hello": [BOS_ID, BOS_ID, *hello],
        f"Hello{BOS}": [BOS_ID, *hello, BOS_ID],
    }
    expected = outputs(run([{"prompt_token_ids": ids} for ids in cases.values()]))
    parse = "--parse-special-tokens"
    assert outputs(run([{"prompt": text} for text in cases], parse)) == expected
    fields = [{"text": text} for text in cases]
    assert outputs(run(fields, "--template", "{text}", parse)) == expected
    assert outputs(run([{"text": "Hello"}], "--template", BOS + "{text}")) == expected[:1]


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(
    ("template", "written", "ending"),
    [(None, BOS, ""), (BOS + "{prompt}?", "", "?"), ("{prompt}?", BOS, "?")],
    ids=["prompt", "template", "field"],
)
def test_a_written_bos_is_read_once_and_never_cut(run, model, side, template, written, ending):
    """Each character is one token. The first text just fits, and the others lose 1 and 100."""
    room = CONTEXT - 4 - 1 - len(ending)
    texts = [("~^|" * 200)[: room + excess] for excess in (0, 1, 100)]
    flags = ["--truncate-prompt", side, *(["--template", template] if template else [])]
    flags += ["--parse-special-tokens"] if template and written else []
    results = run([{"prompt": written + text} for text in texts], *flags)
    assert [each["truncated_tokens"] for each in results] == [0, 1, 100]

    kept = [text[-room:] if side == "left" else text[:room] for text in texts]
    rows = [{"prompt_token_ids": [BOS_ID, *encode(model, text + ending)]} for text in kept]
    assert outputs(results) == outputs(run(rows))


@pytest.mark.parametrize("text", ["Bye", "~^|" * 200], ids=["whole", "cut"])
def test_a_negative_prompt_has_one_bos(run, model, tmp_path, text):
    """The reference is a copy of the model whose tokenizer adds nothing, and a text already cut."""
    bare = shutil.copytree(model, tmp_path / "bare-base")
    tokenizer = json.loads((bare / "tokenizer.json").read_text())
    (bare / "tokenizer.json").write_text(json.dumps(tokenizer | {"post_processor": None}))

    def guided(negative, *flags, model=model):
        row = {"prompt_token_ids": encode(model, "Hello")}
        rows = [row | {"negative_prompt": negative}] if negative else [row]
        return outputs(run(rows, "--guidance-scale", 3, *flags, model=model))

    kept = text[-(CONTEXT - 4 - 1) :]
    expected = guided(BOS + kept, model=bare)
    assert expected != guided(kept, model=bare)

    cut = ["--truncate-prompt", "left"]
    assert guided(text, *cut) == expected
    assert guided(BOS + text, *cut) == expected
    assert guided(None, "--negative-prompt", BOS + text, *cut) == expected


def test_the_job_adds_a_system_message_and_kwargs_unless_the_row_has_its_own(run, expect):
    rows = [
        {"prompt": "Hello"},
        {"messages": HELLO},
        {"messages": TALK, "chat_template_kwargs": {"mood": "sad"}},
    ]
    results = run(rows, "--system", "Be brief.", "--chat-template-kwargs", '{"mood": "glad"}')
    brief = render([say("system", "Be brief."), *HELLO], mood="glad")
    assert results[0]["prompt"] == "Hello"
    assert outputs(results) == expect([brief, brief, render(TALK, mood="sad")])


def test_older_models_keep_their_special_tokens_in_a_map(run, expect, model):
    (model / "special_tokens_map.json").write_text('{"eos_token": {"content": "<end>"}}')
    rows = [{"messages": HELLO}]
    assert outputs(run(rows)) == expect([render(HELLO, eos_token="<end>")])

    path = model / "tokenizer_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"added_tokens_decoder": {}}))
    assert outputs(run(rows)) == expect([render(HELLO)])


def test_reasoning_reaches_the_template_under_the_names_of_transformers(run, expect, model):
    write_config(
        model, "{% for m in messages %}{{ m.reasoning_content }}/{{ m.thinking }};{% endfor %}"
    )
    members = [{"reasoning": "a"}, {"thinking": "b", "reasoning": "c"}]
    members += [{"reasoning_content": "d", "thinking": "e"}, {"thinking": None, "reasoning": "f"}]
    rows = [{"messages": [say("assistant", "") | each for each in members] + HELLO}]
    assert outputs(run(rows)) == expect(["a/a;b/b;d/e;f/f;/;"])


def test_a_template_saved_on_windows_renders_the_same(run, expect, model):
    (model / "chat_template.jinja").write_text(TEMPLATE + "\n", "utf-8-sig", newline="\r\n")
    assert outputs(run([{"messages": HELLO}])) == expect([render(HELLO)])


def test_fields_that_the_model_will_not_see_draw_one_warning(sheaf, model, tmp_path):
    rows = 2 * [{"prompt": "Hello", "system": "Be kind."}]
    job = ["check", "--model", model, "--prompts", write_rows(tmp_path / "rows.jsonl", rows)]

    warnings = sheaf(*job, "--chat").stderr
    assert warnings.count('rows.jsonl:1: the field "system" is kept as data') == 1
    assert warnings.count("warning") == 1
    assert "warning" not in sheaf(*job).stderr
    assert "warning" not in sheaf(*job, "--chat", "--template", "{system}").stderr


def test_a_job_file_and_a_table(sheaf, model, expect, tmp_path):
    cell = json.dumps(HELLO).replace('"', '""')
    (tmp_path / "rows.csv").write_text(f'id,messages\na,"{cell}"\n')
    (tmp_path / "job.cfg").write_text(
        'model = "base"; prompts = "rows.csv"; out = "job"; system = "Hm.";\n'
        'chat_template_kwargs = { mood = "calm"; };'
    )
    sheaf("run", tmp_path / "job.cfg", *SETTINGS)
    text = render([say("system", "Hm."), *HELLO], mood="calm")
    assert outputs(sheaf.export(tmp_path / "job")) == expect([text])

    sheaf("report", tmp_path / "job", "--html", tmp_path / "page.html")
    assert "Hello" in (tmp_path / "page.html").read_text()


def test_where_the_template_is_found(run, expect, model):
    named = [{"name": "tool_use", "template": "x"}, {"name": "default", "template": TEMPLATE}]
    write_config(model, named)
    assert outputs(run([{"messages": TALK}])) == expect([render(TALK)])

    (model / "chat_template.jinja").write_text("{{ eos_token }}Q: {{ messages[-1].content }}\n")
    assert outputs(run([{"messages": TALK}])) == expect(["</s>Q: Hello"])


@pytest.mark.parametrize(
    ("template", "cause"),
    [(None, "no chat template"), ("\n{% if %}", "line 2"), ([], 'named "default"')],
)
def test_a_model_without_a_usable_template(sheaf, run, model, template, cause):
    write_config(model, template)
    refused = sheaf("run", "--model", model, "--prompt", "Hello", "--chat", status=2)
    assert cause in refused.stderr

    plain, chat = run([{"prompt": "Hello"}, {"messages": HELLO}], status=3)
    assert plain["error"] is None
    assert cause in chat["error"]["message"]


def test_a_bad_conversation_fails_alone(sheaf, run, model, tmp_path):
    cases = [
        ({"messages": [say("user", "boom")]}, "no explosions"),
        ({"messages": []}, "one or more"),
        ({"messages": "Hello"}, "one or more"),
        ({"messages": ["Hello"]}, "message 1: expected an object"),
        ({"messages": [*HELLO, say("usr", "x")]}, 'message 2: unknown role "usr"'),
        ({"messages": [say("user", None)]}, '"content" must be text'),
        ({"messages": [say("user", [{"type": "image_url"}])]}, '"image_url" is not supported'),
        ({"messages": HELLO, "prompt": "x"}, 'both "prompt" and "messages"'),
        ({"messages": HELLO, "chat_template_kwargs": [1]}, "chat_template_kwargs: expected"),
    ]
    *failed, good = run([row for row, _ in cases] + [{"messages": HELLO}], status=3)
    assert good["error"] is None
    for line, (result, (_, cause)) in enumerate(zip(failed, cases, strict=True), 1):
        assert result["error"]["code"] == "bad_row"
        assert result["error"]["message"].startswith(f"line {line}: ")
        assert cause in result["error"]["message"]

    checked = sheaf("check", "--model", model, "--prompts", tmp_path / "rows.jsonl", status=None)
    assert "no explosions" in checked.stdout + checked.stderr


@pytest.mark.parametrize("side", ["left", "right"])
def test_truncation_cuts_only_the_rows_own_text(run, expect, model, side):
    # Each of these characters is one token, so one cut alone fills the room.
    long = "~^|" * 200

    def longest_that_fits(conversation):
        cuts = (long[-size:] if side == "left" else long[:size] for size in range(CONTEXT, 0, -1))
        texts = (render(conversation(cut)) for cut in cuts)
        return next(text for text in texts if len(encode(model, text)) <= CONTEXT - 4)

    def talk(text):
        return [*TALK[:-1], say("user", text)]

    rows = [{"messages": talk(long)}, {"messages": [say("system", long), *HELLO]}]
    cut, hopeless = run(rows, "--truncate-prompt", side, status=3)
    assert hopeless["error"]["code"] == "prompt_too_long"
    whole_count = len(encode(model, render(talk(long))))
    assert cut["truncated_tokens"] == whole_count - cut["prompt_tokens"]

    framed = run([{"text": long}], "--chat", "--template", "Q: {text}?", "--truncate-prompt", side)
    texts = [longest_that_fits(talk), longest_that_fits(lambda cut: [say("user", f"Q: {cut}?")])]
    assert outputs([cut, *framed]) == expect(texts)


def test_a_negative_prompt_stands_for_the_last_user_message(run, expect):
    guided = run([{"messages": TALK, "negative_prompt": "Bye"}], "--guidance-scale", 3)
    negative = render([*TALK[:-1], say("user", "Bye")])
    expected = expect([render(TALK)], "--guidance-scale", 3, negative_prompt=negative)
    assert outputs(guided) == expected != expect([render(TALK)])


def test_exported_continuations_score_as_they_were_generated(sheaf, run, tmp_path):
    (made,) = run([{"messages": TALK, "chat_template_kwargs": {"mood": "sad"}}])
    (scored,) = run(sheaf.export(tmp_path / "out", "--format", "continuation-ids"), settings=[])
    assert scored["continuation"] == made["token_ids"]
    assert outputs([scored]) == outputs([made])


def test_chat_is_part_of_the_job(sheaf, model, tmp_path):
    job = ["run", "--model", model, "--prompt", "Hello", "--out", tmp_path / "out", *SETTINGS]
    write_config(model, TEMPLATE + "{{ a }}{{ b }}")
    kwargs = ["--chat-template-kwargs", '{"a": 1, "b": {"x": 2, "y": 3}}']
    sheaf(*job, "--system", "A", *kwargs)
    sheaf(*job, "--chat", "--system", "A", "--chat-template-kwargs", '{"b":{"x":2,"y":3},"a":1}')
    sheaf("verify", tmp_path / "out")

    assert "chat was on" in sheaf(*job, "--chat=false", status=2).stderr
    assert "system is not" in sheaf(*job, "--system", "B", *kwargs, status=2).stderr
    assert "nothing is left" in sheaf(*job).stderr
    reordered = ["--system", "A", "--chat-template-kwargs", '{"a": 1, "b": {"y": 3, "x": 2}}']
    assert "chat_template_kwargs" in sheaf(*job, *reordered, status=2).stderr
    assert "an object" in sheaf(*job, "--chat-template-kwargs", "[]", status=2).stderr

    write_config(model, TEMPLATE + "{{ a }}{{ b }}", eos_token="<end>")
    assert "special tokens" in sheaf(*job, "--system", "A", *kwargs, status=2).stderr


def test_explain_and_a_daemon_agree_with_run(sheaf, cluster, run, model, tmp_path):
    chat = ["--system", "A", "--chat-template-kwargs", '{"mood": "glad"}']
    results = run([{"prompt": "Hello"}, {"messages": TALK}], *chat)
    job = ["--model", model, "--prompts", tmp_path / "rows.jsonl", *SETTINGS[:-2]]

    text = render([say("system", "A"), *HELLO], mood="glad")
    plain = sheaf("explain", "--model", model, "--prompt", text, *SETTINGS, "--json")
    assert sheaf("explain", *job, *chat, "--json").stdout == plain.stdout

    daemon = cluster.serve(roots=[model])
    daemon.worker(roots=[model])
    job_id = daemon.submit(*job, *chat)
    daemon.wait(job_id)
    daemon("fetch", job_id, "--out", tmp_path / "fetched")
    assert sheaf.export(tmp_path / "fetched") == results


def test_openai_chat_requests(sheaf, run, expect, model, tmp_path):
    bodies = {
        "full": {
            "max_completion_tokens": 4,
            "top_logprobs": 2,
            "logprobs": True,
            "chat_template_kwargs": {"mood": "sad"},
            "response_format": {"type": "text"},
        },
        "endless": {"ignore_eos": True, "n": 2, "temperature": 1},
        "tools": {"tools": [{"type": "function"}]},
        "response_format": {"response_format": {"type": "yaml"}},
        "top_logprobs": {"top_logprobs": 2},
        "messages": {"messages": None},
    }
    line = {"method": "POST", "url": "/v1/chat/completions"}
    rows = [
        {**line, "custom_id": name, "body": {"messages": TALK, "temperature": 0, **body}}
        for name, body in bodies.items()
    ]
    result = run(rows, status=3, settings=["--threads", 1])[0]
    answers = sheaf.export(tmp_path / "out", "--format", "openai")
    full, endless = (
        ChatCompletion.model_validate(each["response"]["body"], strict=True) for each in answers[:2]
    )
    assert outputs([result]) == expect([render(TALK, mood="sad")])

    assert full.choices[0].message.content == result["text"]
    tokens = full.choices[0].logprobs.content
    assert b"".join(bytes(each.bytes) for each in tokens).decode(errors="replace") == result["text"]
    assert [each.logprob for each in tokens] == result["token_logprobs"]
    assert [[top.bytes for top in each.top_logprobs[:-1]] for each in tokens] == [
        [each.bytes] for each in tokens
    ]

    assert [(each.finish_reason, each.logprobs) for each in endless.choices] == [
        ("length", None)
    ] * 2
    room = CONTEXT - len(encode(model, render(TALK)))
    assert endless.usage.completion_tokens == 2 * room
    assert len(answers) == len(bodies)
    for refused in answers[2:]:
        assert refused["custom_id"] in refused["response"]["body"]["error"]["message"]


def test_the_template_of_smollm2(run, expect, smollm2):
    template = json.loads((smollm2 / "tokenizer_config.json").read_text())["chat_template"]
    results = run([{"messages": HELLO}, {"messages": TALK}], model=smollm2)
    texts = [render(messages, template) for messages in (HELLO, TALK)]
    assert outputs(results) == expect(texts, model=smollm2)
