"""Copies of the tiny GPT-2 with a chat template, and what jinja2 and `tokenizers` make of them."""

import json
import re
import shutil

from files import FIXTURES, MODELS, write_rows
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

FIRST_ADDED_ID = 490
END, OPEN, CLOSE, THINK = TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<think>"]
CHATML = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}"
    "{% for call in message.tool_calls %}{{ call.function | tojson }}{% endfor %}<|im_end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def say(role, content, **members):
    return {"role": role, "content": content, **members}


def added_token(content):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {"content": content, "special": content != THINK, **flags}


def edit_json(path, **changes):
    known = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps(known | changes))


def make_model(folder, template=CHATML, tokens=TOKENS, ends=(CLOSE,), generation=None, **config):
    """The last words of the vocabulary give way to `tokens`. `config` is the tokenizer's."""
    shutil.copytree(MODELS / "tiny-gpt2", folder)
    ids = {token: FIRST_ADDED_ID + place for place, token in enumerate(tokens)}

    bpe = json.loads((folder / "tokenizer.json").read_text())["model"]
    bpe["vocab"] = {
        word: number for word, number in bpe["vocab"].items() if number < FIRST_ADDED_ID
    }
    bpe["merges"] = [pair for pair in bpe["merges"] if "".join(pair) in bpe["vocab"]]
    added = [{"id": number, **added_token(token)} for token, number in ids.items()]
    edit_json(folder / "tokenizer.json", model=bpe, added_tokens=added)

    edit_json(folder / "tokenizer_config.json", chat_template=template, **config)
    end_ids = [ids[token] for token in ends]
    edit_json(folder / "config.json", eos_token_id=end_ids)
    edit_json(folder / "generation_config.json", eos_token_id=end_ids, **generation or {})
    return folder


def make_llama2(folder, **config):
    """The tiny Llama, with a tokenizer like Llama 2's. `config` is the tokenizer's."""
    shutil.copytree(MODELS / "tiny-llama", folder)
    shutil.copy(FIXTURES / "llama2" / "tokenizer.json", folder)
    edit_json(folder / "tokenizer_config.json", **config)
    return folder


def render(messages, template=CHATML, **variables):
    environment = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
    environment.filters["tojson"] = lambda value: json.dumps(value, ensure_ascii=False)
    variables = {"add_generation_prompt": True} | variables
    return environment.from_string(template).render(messages=messages, **variables)


def encode(model, text):
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    return tokenizer.encode(text, add_special_tokens=False).ids


def encode_with_data(model, text, data):
    """The ids of the text with `data` in place of DATA, where only the rest has special tokens."""
    plain = Tokenizer.from_file(str(model / "tokenizer.json"))
    plain.encode_special_tokens = True
    ids = []
    for part in re.split(r"(<\|\w+\|>)", text):
        is_token = re.fullmatch(r"<\|\w+\|>", part)
        ids += encode(model, part) if is_token else plain.encode(part.replace("DATA", data)).ids
    return ids


def shown(sheaf, model, rows, *flags, status=0):
    """What `sheaf check --show` says of the rows, which are written beside the model."""
    prompts = write_rows(model.with_name("rows.jsonl"), rows)
    job = ["--model", model, "--prompts", prompts, *flags]
    return json.loads(sheaf("check", *job, "--show", len(rows), "--json", status=status).stdout)


def shown_ids(sheaf, model, rows, *flags):
    return [prompt["token_ids"] for prompt in shown(sheaf, model, rows, *flags)["prompts"]]
