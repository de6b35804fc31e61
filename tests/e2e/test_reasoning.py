"""A model's thinking, apart from its answer. A tiny random model is steered by logit_bias, and its
tokens are divided again here, from their text."""

import json
import re
from dataclasses import dataclass

import pytest
from chat_models import CLOSE, OPEN, encode, make_model, render, say, shown_ids
from tokenizers import Tokenizer

PATTERN = r"\d{2,4}, OR THE \d"


@dataclass
class Style:
    markers: list
    open: str
    closing: str  # as the model writes it, with its white space
    reply: str = ""  # the end of the generation prompt
    answer_open: str = ""

    def template(self):
        thought = self.open + "{{ message.reasoning_content }}" + self.closing
        return (
            "{% for message in messages %}<|im_start|>{{ message.role }}:"
            f"{{% if message.reasoning_content %}}{thought}{{% endif %}}"
            f"{{% if message.role == 'assistant' %}}{self.answer_open}{{% endif %}}"
            "{{ message.content }}<|im_end|>{% endfor %}"
            f"{{% if add_generation_prompt %}}<|im_start|>assistant:{self.reply}{{% endif %}}"
        )


SWITCH = "{% if enable_thinking is false %}<think></think>{% endif %}"
STYLES = {
    "think": Style(["<think>", "</think>"], "<think>", "\n</think>\n\n", SWITCH),
    "opened": Style(["<think>", "</think>"], "<think>", "</think>\n", "<think>\n"),
    "text": Style([], "<think>", "\n</think>\n\n", "<think>"),
    "gemma": Style(["<|channel>", "<channel|>"], "<|channel>thought", "\n<channel|>"),
    "harmony": Style(
        ["<|channel|>", "<|end|>", "<|start|>", "<|message|>"],
        "<|channel|>analysis<|message|>",
        "<|end|><|start|>assistant",
        "{{ reasoning_effort }}",
        "<|channel|>final<|message|>",
    ),
}


class Model:
    def __init__(self, sheaf, folder, name):
        self.sheaf, self.style, self.runs = sheaf, STYLES[name], 0
        tokens = [OPEN, CLOSE, *self.style.markers]
        self.path = make_model(folder / "model", self.style.template(), tokens)
        self.tokenizer = Tokenizer.from_file(str(self.path / "tokenizer.json"))

    def bias(self, **by_role):
        """Biases for the first token of the opening, the closing marker or the end of the turn."""
        texts = {"open": self.style.open, "close": self.style.closing.strip(), "end": CLOSE}
        return {str(encode(self.path, texts[role])[0]): bias for role, bias in by_role.items()}

    def spell(self, ids):
        return self.tokenizer.decode(ids, skip_special_tokens=False)

    def run(self, rows, *flags, status=0):
        """A row may be given as its settings alone."""
        rows = [row if "messages" in row else {"prompt": "Why?", "settings": row} for row in rows]
        self.runs += 1
        self.out = self.path.with_name(f"job{self.runs}")
        return self.sheaf.run_rows(self.path, rows, self.out, "--threads", 1, *flags, status=status)


@pytest.fixture
def model(sheaf, tmp_path, request):
    return Model(sheaf, tmp_path, getattr(request, "param", "think"))


def plain(text):
    """Stray bytes may join into a character across a token that is left out."""
    return text.encode("ascii", "ignore")


def outcome(result):
    return [result.get(key) for key in ("token_ids", "logprob", "text", "reasoning")]


@pytest.mark.parametrize("model", STYLES, indirect=True)
def test_a_constraint_holds_the_answer_after_a_budget(model):
    style, is_open = model.style, model.style.reply.startswith("<think>")
    opening = [] if is_open else encode(model.path, style.open)
    deciding = opening[1:2] if style.answer_open else opening[:1]
    bias = dict.fromkeys(map(str, deciding), 100) | model.bias(close=-100, end=30)
    common = {"regex": PATTERN, "logit_bias": bias, "seed": 1}
    methods = [
        {},
        {"draft_ngram": 1, "draft_tokens": 3},
        {"draft_model": str(model.path), "draft_tokens": 4},
        {"num_beams": 2},
        {"guidance_scale": 1.5},
        {"no_repeat_ngram_size": 2, "stop": ["e"], "regex": r"[a-d]{3}"},
    ]
    if is_open:
        methods.append({"penalty_alpha": 0.5, "top_k": 3})
    rows = [common | method | {"thinking_budget": n} for n in (0, 5) for method in methods]
    results = model.run(rows)

    for row, result in zip(rows, results, strict=True):
        assert "reasoning" in result, row
        ids, count = result["token_ids"], result["reasoning_tokens"]
        assert re.fullmatch(row["regex"], result["text"])
        assert model.spell(ids[count:]) == result["text"]

        closing = encode(model.path, style.closing) + encode(model.path, style.answer_open)
        assert ids[: len(opening)] == opening and ids[count - len(closing) : count] == closing
        assert count == len(opening) + row["thinking_budget"] + len(closing)

    for plain, *drafted in results[:3], results[len(methods) :][:3]:
        assert [outcome(each) for each in drafted] == [outcome(plain)] * 2


def test_free_replies_are_divided_at_the_markers(model):
    bias = model.bias(open=11, close=11, end=1) | {str(encode(model.path, "\n")[0]): 6}
    bias |= dict.fromkeys(map(str, range(model.tokenizer.get_vocab_size(), 503)), -100)
    results = model.run(
        [{"logit_bias": bias, "stop": ["e"], "max_tokens": 16, "n": 200}], "--frequency-penalty", 2
    )

    kinds = set()
    for result in results:
        whole = model.spell(result["token_ids"]).removesuffix(CLOSE)
        parts = re.fullmatch(r"\s*<think>(.*?)(?:</think>\n*(.*))?", whole, re.DOTALL | re.ASCII)
        thought, answer = parts.groups("") if parts else (None, whole)
        hidden = "|".join(map(re.escape, [OPEN, "</think>"]))
        assert ("reasoning" in result) == (thought is not None), whole
        if thought is not None:
            thought = re.sub(f"{hidden}|<think>", "", thought).strip("\n")
            assert plain(result["reasoning"]) == plain(thought)
        assert plain(result["text"]) == plain(re.sub(hidden, "", answer).split("e")[0])
        kinds.add((thought is not None and "e" in thought, "e" in answer))
    assert len(kinds) == 4

    point = json.loads(model.sheaf("report", model.out, "--json").stdout)["points"][0]
    answers = [len(each["token_ids"]) - each.get("reasoning_tokens", 0) for each in results]
    assert point["measures"]["tokens"]["value"] == pytest.approx(sum(answers) / len(answers))
    thoughts = [each["reasoning_tokens"] for each in results if "reasoning" in each]
    mean = point["measures"]["reasoning_tokens"]["value"]
    assert mean == pytest.approx(sum(thoughts) / len(thoughts))
    model.sheaf("verify", model.out)


@pytest.mark.parametrize("model", ["think", "opened", "harmony"], indirect=True)
def test_a_choice_is_scored_after_the_thinking(model):
    options = ["yes", "no way"]
    results = model.run([{"choice": options, "thinking_budget": 4, "logprobs": 1}])
    ids, count = results[0]["token_ids"], results[0].get("reasoning_tokens", 0)
    assert ids[count:] == encode(model.path, results[0]["text"])
    assert (count > 0) == (model.style is not STYLES["think"])
    assert results[0]["logprob"] == pytest.approx(sum(results[0]["token_logprobs"]))

    prompt = encode(model.path, render([say("user", "Why?")], model.style.template()))
    rows = [{"prompt_token_ids": prompt + ids[:count], "settings": {"choice": options}}]
    raw = model.sheaf.run_rows(model.path, rows, model.path.with_name("raw"))
    assert raw[0]["choice_probs"] == results[0]["choice_probs"]


@pytest.mark.parametrize("model", ["opened"], indirect=True)
def test_output_cut_while_thinking_says_so(model):
    endless = {"logit_bias": model.bias(close=-100, end=-100), "max_tokens": 6}
    rows = [
        endless,
        endless | {"json_schema": {"type": "null"}},
        {"choice": ["a"], "max_tokens": 2},
    ]
    free, held, chosen = model.run(rows, status=3)
    assert (free["finish_reason"], free["text"], free["reasoning_tokens"]) == ("length", "", 6)
    for result in held, chosen:
        assert result["error"]["code"] == "incomplete"
        assert "thinking_budget" in result["error"]["message"]
    assert "--thinking-budget" in model.sheaf("run", "--out", model.out, status=3).stderr


def test_a_prefill_may_end_inside_or_after_the_thinking(model):
    def row(question, *reply, continues=True):
        kwargs = {"continue_final_message": continues} if reply else {}
        return {"messages": [say("user", question), *reply], "chat_template_kwargs": kwargs}

    rows = [
        row("Why?", say("assistant", "<think>So")),
        row("Why?", say("assistant", "", reasoning="So"), continues="reasoning_content"),
        row("Why?", say("assistant", "", reasoning="So")),
        row("Why <think>", say("assistant", "As")),
        row("Why <think>"),
    ]
    flags = ["--regex", "a", "--thinking-budget", 2, "--temperature", 0]
    results = model.run(rows, *flags, "--logit-bias", json.dumps(model.bias(open=-100, close=-100)))
    assert ["reasoning" in result for result in results] == [True, True, False, False, False]
    assert {result["text"] for result in results} == {"a"}
    assert outcome(results[0]) == outcome(results[1])


@pytest.mark.parametrize("model", ["opened"], indirect=True)
def test_exported_continuations_score_what_was_generated(model):
    bias = {str(encode(model.path, "a")[0]): 100}
    (result,) = model.run([{"thinking_budget": 1, "regex": "x", "logit_bias": bias}])
    as_ids = model.sheaf.export(model.out, "--format", "continuation-ids")
    (as_text,) = model.sheaf.export(model.out, "--format", "continuations")
    assert as_text["continuation"] == "x"

    whole, answer = model.run([*as_ids, as_text])
    assert whole["logprob"] == result["logprob"] and "reasoning" not in whole
    prompt = f"{OPEN}user:Why?{CLOSE}{OPEN}assistant:<think>a</think>\n"
    assert answer["prompt_tokens"] == len(encode(model.path, prompt))


@pytest.mark.parametrize(
    ("model", "efforts", "refused"),
    [
        ("think", {"none": {"enable_thinking": False}, "medium": {}, "high": {}}, "low"),
        (
            "harmony",
            {"none": {"reasoning_effort": "low"}, "high": {"reasoning_effort": "high"}},
            "xhigh",
        ),
        ("opened", {"none": {}, "medium": {}}, "high"),
    ],
    indirect=["model"],
)
def test_effort_reaches_the_template_or_is_refused(sheaf, model, efforts, refused):
    rows = [{"prompt": "Why?", "settings": {"reasoning_effort": effort}} for effort in efforts]
    texts = [render([say("user", "Why?")], model.style.template(), **v) for v in efforts.values()]
    assert shown_ids(sheaf, model.path, rows) == [encode(model.path, text) for text in texts]

    job = ["check", "--model", model.path, "--prompt", "Why?"]
    refusal = sheaf(*job, "--reasoning-effort", refused, status=2).stderr
    assert f"reasoning_effort is {refused}" in refusal and "thinking_budget" in refusal


def test_a_scored_row_is_given_the_jobs_effort(sheaf, model):
    messages = [say("user", "Why?")]
    rows = [{"messages": messages}, {"messages": messages, "continuation": "So"}]
    results = model.run(rows, "--reasoning-effort", "none", "--max-tokens", 1)
    text = render(messages, model.style.template(), enable_thinking=False)
    assert [each["prompt_tokens"] for each in results] == 2 * [len(encode(model.path, text))]


def test_a_budget_is_refused_where_nothing_thinks(sheaf, model, tiny_model):
    job = ["--prompt", "Why?", "--thinking-budget", 3]
    assert "needs a reasoning model" in sheaf("check", "--model", tiny_model, *job, status=2).stderr
    off = sheaf("check", "--model", tiny_model, *job[:2], "--reasoning-effort", "none", status=2)
    assert "needs a reasoning model" in off.stderr
    raw = sheaf("check", "--model", model.path, *job, "--chat=false", status=None)
    assert raw.returncode != 0 and "raw prompt" in raw.stdout + raw.stderr
