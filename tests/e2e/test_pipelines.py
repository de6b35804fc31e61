"""Tokenizers shaped like those of each model family, against the `tokenizers` library."""

import functools
import json
import random
import shutil
import unicodedata

import pytest
from test_tokenizer import check, decode, encode, is_scalar, random_text, reference
from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

MARK = "\u2581"
SPECIALS = ["<unk>", "<s>", "</s>"]
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
EXTRA = [
    *SPECIALS,
    *("<tool>", "caf\xe9!", "cafe\u0301!", "two words", "<unused7>", "<0x41>", MARK, "\n\n\n"),
    *("'\u017f", "'Re", "1234567", "\U00011de0", "CamelCase", "\u01c5", "\u212b", "\ufdd0"),
    *("\u1112\u1161\u11ab", "\ud55c\u11a7", "a\u0301\u0323", "\u0958", "\u0301\u07fd", "\\u0000"),
]

CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LEAD = r"[^\r\n\p{L}\p{N}]?"
UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
REST = r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
LLAMA3_WORDS = rf"{CONTRACTIONS}|{LEAD}\p{{L}}+|\p{{N}}{{1,3}}|{REST}"
QWEN_WORDS = rf"{CONTRACTIONS}|{LEAD}\p{{L}}+|\p{{N}}|{REST}"
NEMO_WORDS = rf"{LEAD}{UPPER}*{LOWER}+|{LEAD}{UPPER}+{LOWER}*|\p{{N}}|{REST}"
MARKED_REST = REST.replace(r"\p{L}", r"\p{L}\p{M}")
QWEN3_5_WORDS = rf"{CONTRACTIONS}|{LEAD}[\p{{L}}\p{{M}}]+|\p{{N}}|{MARKED_REST}"
GPT_OSS_WORDS = (
    rf"{LEAD}{UPPER}*{LOWER}+{CONTRACTIONS}?|{LEAD}{UPPER}+{LOWER}*{CONTRACTIONS}?|\p{{N}}{{1,3}}|"
    + REST.replace(r"[\r\n]*", r"[\r\n/]*")
)
DEEPSEEK_WORDS = [
    r"\p{N}{1,3}",
    "[\u4e00-\u9fa5\u3040-\u30ff]+",
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
    r"| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
]


@functools.cache
def trained(byte_level):
    """A vocabulary and merges that cross the edges of words, so that a wrong cut shows."""
    tokenizer = Tokenizer(models.BPE())
    if byte_level:
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        alphabet = {"initial_alphabet": pre_tokenizers.ByteLevel.alphabet()}
    else:
        tokenizer.normalizer = normalizers.Replace(" ", MARK)
        alphabet = {"limit_alphabet": 120, "special_tokens": SPECIALS + BYTE_TOKENS}

    texts = [random_text(seed, 12, EXTRA[len(SPECIALS) :]) for seed in range(500)]
    trainer = trainers.BpeTrainer(vocab_size=1500, show_progress=False, **alphabet)
    tokenizer.train_from_iterator(texts, trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return model["vocab"], [tuple(pair) for pair in model["merges"]]


def with_bos(tokenizer):
    bos = ("<s>", tokenizer.token_to_id("<s>"))
    return processors.TemplateProcessing(single="<s> $A", special_tokens=[bos])


def byte_level(first, normalizer=None, **options):
    tokenizer = Tokenizer(models.BPE(*trained(True), **options))
    tokenizer.normalizer = normalizer
    use_regex = isinstance(first, pre_tokenizers.Digits)
    spell = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=use_regex)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([first, spell])
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(SPECIALS)
    return tokenizer


def words(pattern):
    return pre_tokenizers.Split(Regex(pattern), "isolated")


def llama3():
    tokenizer = byte_level(words(LLAMA3_WORDS), ignore_merges=True)
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), with_bos(tokenizer)])
    return tokenizer


def sentencepiece(normalizer=None, pre_tokenizer=None, strip=True):
    model = models.BPE(*trained(False), unk_token="<unk>", fuse_unk=True, byte_fallback=True)
    tokenizer = Tokenizer(model)
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizer
    steps = [decoders.Replace(MARK, " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1, 0)] if strip else steps)
    tokenizer.add_special_tokens(SPECIALS)
    tokenizer.post_processor = with_bos(tokenizer)
    return tokenizer


def llama2():
    steps = [normalizers.Prepend(MARK), normalizers.Replace(" ", MARK)]
    return sentencepiece(normalizers.Sequence(steps))


def metaspace(scheme, split):
    return sentencepiece(None, pre_tokenizers.Metaspace(MARK, scheme, split))


def gemma3():
    split = pre_tokenizers.Split(" ", "merged_with_previous")
    tokenizer = sentencepiece(normalizers.Replace(" ", MARK), split, strip=False)
    runs = [each * count for each in ("\n", "\t", MARK) for count in range(2, 32)]
    unused = [f"<unused{i}>" for i in range(3000)]
    tokenizer.add_tokens([AddedToken(each, normalized=False) for each in runs + unused])
    return tokenizer


FAMILIES = {
    "smollm2": lambda: byte_level(pre_tokenizers.Digits(individual_digits=True)),
    "llama3": llama3,
    "qwen": lambda: byte_level(words(QWEN_WORDS), normalizers.NFC()),
    "nemo": lambda: byte_level(words(NEMO_WORDS), ignore_merges=True),
    "qwen3_5": lambda: byte_level(words(QWEN3_5_WORDS), normalizers.NFC()),
    "gpt_oss": lambda: byte_level(words(GPT_OSS_WORDS), ignore_merges=True),
    "phi4": lambda: byte_level(pre_tokenizers.Split(Regex(LLAMA3_WORDS), "removed", invert=True)),
    "deepseek": lambda: byte_level(pre_tokenizers.Sequence(list(map(words, DEEPSEEK_WORDS)))),
    "llama2": llama2,
    "mistral": lambda: metaspace("first", False),
    "gemma3": gemma3,
}


def save(tokenizer, folder):
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def check_texts(sheaf, folder, parts=3000):
    check(sheaf, folder, "<s>the</s> the", " the<tool>the", "the" + random_text(900, parts, EXTRA))


@pytest.mark.parametrize("family", FAMILIES)
def test_families(sheaf, tmp_path, family):
    tokenizer = FAMILIES[family]()
    tokenizer.add_tokens(["<tool>", "cafe\u0301!", "two words"])
    tokenizer.add_special_tokens([AddedToken("</s>", normalized=True)])
    check_texts(sheaf, save(tokenizer, tmp_path), 8000)
    check(sheaf, tmp_path, "")


def test_real_smollm2(sheaf, smollm2):
    check(sheaf, smollm2, random_text(901, 20000, [*EXTRA, "<|im_start|>", "<|im_end|>"]))


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("scheme", ["always", "first", "never"])
def test_metaspace(sheaf, tmp_path, scheme, split):
    tokenizer = metaspace(scheme, split)
    tokenizer.decoder = decoders.Metaspace(MARK, scheme, split)
    tokenizer.add_tokens(["<tool>"])
    check_texts(sheaf, save(tokenizer, tmp_path), 1000)


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize(
    "behavior", ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
)
def test_split_behaviors(sheaf, tmp_path, behavior, invert):
    for pattern in (" ", Regex(r"[aet]|\s|\p{N}+")):
        save(byte_level(pre_tokenizers.Split(pattern, behavior, invert)), tmp_path)
        check(sheaf, tmp_path, random_text(902, 1500, EXTRA))


@pytest.mark.parametrize(
    "behavior", ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
)
def test_punctuation_behaviors(sheaf, tmp_path, behavior):
    save(byte_level(pre_tokenizers.Punctuation(behavior)), tmp_path)
    check(sheaf, tmp_path, random_text(905, 1500, EXTRA))


@pytest.mark.parametrize("pattern", [r"\p{P}", r"\p{S}", None], ids=["P", "S", "Punctuation"])
def test_punctuation_and_symbols_are_the_same_characters(sheaf, tmp_path, pattern):
    if pattern:
        step = pre_tokenizers.Split(Regex(pattern), "removed")
    else:
        step = pre_tokenizers.Punctuation("removed")
    tokenizer = byte_level(step)

    # Letters, most of Unicode, are in neither class. What Python does not know may be.
    characters = map(chr, filter(is_scalar, range(0x20000)))
    text = "".join(each for each in characters if not each.isalpha())
    assert encode(sheaf, save(tokenizer, tmp_path), text) == tokenizer.encode(text).ids


def test_runs_of_digits_and_a_replaced_regex(sheaf, tmp_path):
    tokenizer = byte_level(pre_tokenizers.Digits(), normalizers.Replace(Regex(" {2,}"), " "))
    check_texts(sheaf, save(tokenizer, tmp_path))


def test_nfc_of_everything_that_composes(sheaf, tmp_path):
    characters = [chr(code) for code in range(0x30000) if is_scalar(code)]
    marks = [each for each in characters if unicodedata.combining(each)]
    composed = [each for each in characters if unicodedata.normalize("NFD", each) != each]
    parts = sorted({part for each in composed for part in unicodedata.normalize("NFD", each)})
    mixed = random.Random(903).choices(marks + parts, k=20000)
    text = "".join([*composed, unicodedata.normalize("NFD", "".join(composed)), *mixed])

    ids = encode(sheaf, save(FAMILIES["qwen"](), tmp_path), text)
    assert decode(sheaf, tmp_path, ids) == normalizers.NFC().normalize_str(text)


def test_nul_and_control_characters_in_the_vocabulary(sheaf, tmp_path):
    spellings = ["\0", "\0\0", "\x01", '\0"', '"', "\\u0000", "\\\0", "\\", "\ufdd0", "<unk>"]
    merges = [("\0", "\0"), ("\0", '"'), ("\\", "\0")]
    vocab = {each: i for i, each in enumerate([*spellings, "<0x61>"])}
    tokenizer = Tokenizer(models.BPE(vocab, merges, unk_token="<unk>", byte_fallback=True))
    tokenizer.decoder = decoders.ByteFallback()
    save(tokenizer, tmp_path)

    check(sheaf, tmp_path, "".join(random.Random(904).choices([*spellings, "a"], k=500)))
    assert decode(sheaf, tmp_path, list(range(len(spellings)))) == "".join(spellings)


@pytest.mark.parametrize(
    ("family", "unit"), [("llama2", "the"), ("qwen", "\u0301\u0323"), ("llama3", "\t")]
)
def test_a_megabyte_without_spaces(sheaf, tmp_path, family, unit):
    """Quadratic work would take minutes."""
    text = unit * (2**20 // len(unit.encode())) + "!"
    tokenizer = FAMILIES[family]()
    folder = save(tokenizer, tmp_path)
    ids = json.loads(sheaf("tokenize", "--model", folder, input=text, timeout=30).stdout)

    expected = unicodedata.normalize("NFC", unit)
    assert set(tokenizer.decode(ids)) == {*expected, "!"}
    assert len(tokenizer.decode(ids)) == len(text)


@pytest.mark.parametrize("family", ["llama2", "mistral"])
def test_a_continuation_gains_no_space(sheaf, tiny_model, tmp_path, family):
    """The tiny model reads any ids, so it serves with a small tokenizer of this shape."""
    spellings = [*SPECIALS, MARK, "a", "b", f"{MARK}a", f"{MARK}b"]
    tokenizer = FAMILIES[family]()
    tokenizer.model = models.BPE(
        {each: i for i, each in enumerate(spellings)}, [(MARK, "a"), (MARK, "b")]
    )
    folder = save(tokenizer, shutil.copytree(tiny_model, tmp_path / "model"))
    assert reference(folder).encode("b").tokens == ["<s>", f"{MARK}b"]

    rows = tmp_path / "rows.jsonl"
    rows.write_text(
        "".join(json.dumps({"prompt": "a", "continuation": each}) + "\n" for each in ("b", " b"))
    )
    job = tmp_path / "job"
    sheaf("run", "--model", folder, "--prompts", rows, "--out", job, "--threads", 1)
    assert [each["text"] for each in sheaf.export(job)] == ["b", " b"]
