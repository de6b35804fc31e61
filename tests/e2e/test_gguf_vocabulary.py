"""GGUF vocabularies, written as llama.cpp's converter does, against the tokenizers behind them."""

import json

import pytest
import test_pipelines as shapes
from files import FIXTURES
from gguf_files import Gguf
from test_tokenizer import decode, encode, prompt_ids, random_text, reference
from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers

NORMAL, CONTROL, USER_DEFINED, UNUSED, BYTE = 1, 3, 4, 5, 6
TEKKEN_WORDS = shapes.NEMO_WORDS.replace(r"[\r\n]*", r"[\r\n/]*")
SENTENCEPIECE = json.loads((FIXTURES / "sentencepiece.json").read_text())


def write(folder, keys, architecture="llama"):
    metadata = {f"tokenizer.ggml.{key}": value for key, value in keys.items()}
    metadata["general.architecture"] = architecture
    return Gguf(metadata, {}).save(folder / "model.gguf")


def convert(tokenizer):
    tokens = [tokenizer.id_to_token(number) for number in range(tokenizer.get_vocab_size())]
    types = [BYTE if token in shapes.BYTE_TOKENS else NORMAL for token in tokens]
    for number, token in tokenizer.get_added_tokens_decoder().items():
        types[number] = CONTROL if token.special else USER_DEFINED
    return {
        "model": "gpt2",
        "tokens": [*tokens, f"[PAD{len(tokens)}]"],
        "token_type": [*types, UNUSED],
        "merges": [" ".join(pair) for pair in json.loads(tokenizer.to_str())["model"]["merges"]],
        "bos_token_id": tokenizer.token_to_id("<s>") or 0,
    }


def check(sheaf, model, tokenizer, parts=3000):
    added = [token.content for token in tokenizer.get_added_tokens_decoder().values()]
    extra = [*shapes.EXTRA, *added[-8:], ".\n/", f"[PAD{tokenizer.get_vocab_size()}]"]
    text = "the" + random_text(0, parts, extra)
    ids = prompt_ids(tokenizer, text)
    assert encode(sheaf, model, text) == ids
    assert decode(sheaf, model, ids) == tokenizer.decode(ids, skip_special_tokens=False)


def gpt2(normalizer=None):
    tokenizer = shapes.byte_level(pre_tokenizers.Digits(), normalizer)
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return tokenizer


def tekken():
    tokenizer = shapes.byte_level(shapes.words(TEKKEN_WORDS), ignore_merges=True)
    tokenizer.post_processor = shapes.with_bos(tokenizer)
    return tokenizer


PRE_TOKENIZERS = {
    "gpt-2": gpt2,
    "olmo": lambda: gpt2(normalizers.NFC()),
    "smollm": shapes.FAMILIES["smollm2"],
    "llama-bpe": shapes.FAMILIES["llama3"],
    "dbrx": shapes.FAMILIES["phi4"],
    "qwen2": shapes.FAMILIES["qwen"],
    "qwen35": shapes.FAMILIES["qwen3_5"],
    "gpt-4o": shapes.FAMILIES["gpt_oss"],
    "deepseek-v3": shapes.FAMILIES["deepseek"],
    "tekken": tekken,
}


@pytest.mark.parametrize("name", PRE_TOKENIZERS)
def test_a_named_pre_tokenizer(sheaf, tmp_path, name):
    tokenizer = PRE_TOKENIZERS[name]()
    tokenizer.add_tokens(["<tool>", "two words"])
    check(sheaf, write(tmp_path, convert(tokenizer) | {"pre": name}), tokenizer)


def test_granite_is_named_refact_but_keeps_digits_together(sheaf, tmp_path):
    tokenizer = gpt2()
    check(sheaf, write(tmp_path, convert(tokenizer) | {"pre": "refact"}, "granitemoe"), tokenizer)


@pytest.mark.parametrize(("name", "pre"), [("smollm2", "smollm"), ("pythia", "olmo")])
@pytest.mark.real_model
def test_a_real_vocabulary(sheaf, tmp_path, request, name, pre):
    tokenizer = reference(request.getfixturevalue(name))
    check(sheaf, write(tmp_path, convert(tokenizer) | {"pre": pre}), tokenizer, 20000)


@pytest.mark.parametrize("name", SENTENCEPIECE)
def test_scores_give_the_ids_of_sentencepiece(sheaf, tmp_path, name):
    keys = SENTENCEPIECE[name] | {"model": "llama", "add_bos_token": False}
    texts = keys.pop("texts")
    model = write(tmp_path, keys)
    for text, ids in texts:
        assert encode(sheaf, model, text) == ids
    assert decode(sheaf, model, ids) == text


@pytest.mark.parametrize(
    ("make", "keys"),
    [
        (
            lambda: shapes.sentencepiece(normalizers.Replace(" ", shapes.MARK), strip=False),
            {"model": "gemma4"},
        ),
        (shapes.FAMILIES["mistral"], {"model": "llama", "metaspace.prepend_scheme": "first"}),
    ],
    ids=["gemma4", "mistral"],
)
def test_marks_for_spaces(sheaf, tmp_path, make, keys):
    tokenizer = make()
    check(sheaf, write(tmp_path, convert(tokenizer) | keys), tokenizer)


def test_the_tokens_of_phi3_swallow_the_spaces_after_them(sheaf, tmp_path):
    tokenizer = shapes.llama2()
    stripping = [AddedToken(each, rstrip=True) for each in ("</s>", "<|user|>", "<|end|>")]
    tokenizer.add_special_tokens([*stripping, "<|endoftext|>"])
    check(sheaf, write(tmp_path, convert(tokenizer) | {"model": "llama"}, "phi3"), tokenizer)


def test_those_of_phi4_swallow_both_sides_and_its_unknown_token_is_decoded(sheaf, tmp_path):
    unknown = "\xef\xbf\xbd"
    tokens = [*pre_tokenizers.ByteLevel.alphabet(), unknown[:2], unknown]
    tokens += [f"word{number}" for number in range(len(tokens), 100265)]
    vocab = {token: number for number, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.BPE(vocab, [("\xef", "\xbf"), (unknown[:2], "\xbd")]))
    tokenizer.pre_tokenizer = shapes.FAMILIES["phi4"]().pre_tokenizer
    stripping = [AddedToken(f"<|im_{each}|>", lstrip=True, rstrip=True) for each in ("end", "sep")]
    tokenizer.add_special_tokens([unknown, *stripping])

    keys = convert(tokenizer) | {"pre": "dbrx"}
    keys["tokens"][vocab[unknown]] = "\ufffd"
    text = "a <|im_sep|>\n b \ufffd c \n<|im_end|> "
    assert encode(sheaf, write(tmp_path, keys), text) == tokenizer.encode(text).ids
