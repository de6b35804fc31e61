"""`sheaf tokenize` against the `tokenizers` library."""

import json
import random

import pytest
from tokenizers import AddedToken, Tokenizer, models, pre_tokenizers, processors
from tokenizers.decoders import ByteLevel as ByteLevelDecoder

END_OF_TEXT = "<|endoftext|>"
SPACES = " \t\n\r\v\f\x1c\x85\xa0\u1680\u180e\u2003\u200b\u2028\u2029\u202f\u205f\u3000\ufeff"
FRAGMENTS = [
    *("'s", "'t", "'re", "'ve", "'m", "'ll", "'d", "'S", "'LL", "''", "\u2019s"),
    *("the", " the", " and", "ing", "Hello", " world", "aaaa", "_", "...", "?!", "\\"),
    *("1", "2024", " 3.14", "\xb2", "\u0663", "\u2167", "\0", "\x7f", "\xad", "\r\n", " ", "  "),
    *("caf\xe9", "e\u0301", "\u65e5\u672c\u8a9e", "\u0436", "\U0001f469\u200d\U0001f680"),
    *(END_OF_TEXT, END_OF_TEXT[:-1], "<|"),
]


def is_scalar(code):
    return not 0xD800 <= code <= 0xDFFF


def random_text(seed, parts, extra=()):
    rng = random.Random(seed)

    def character(limit):
        code = rng.randrange(limit)
        return chr(code) if is_scalar(code) else "?"

    makers = [
        lambda: rng.choice(FRAGMENTS),
        lambda: rng.choice([*extra, " "]),
        lambda: rng.choice(SPACES) * rng.randint(1, 3),
        lambda: character(rng.choice([0x80, 0x800, 0x10000, 0x20000, 0x110000])),
    ]
    return "".join(rng.choice(makers)() for _ in range(parts))


def reference(folder):
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


def encode(sheaf, folder, text):
    done = sheaf("tokenize", "--model", folder, input=text.encode(), encoding=None)
    return json.loads(done.stdout)


def decode(sheaf, folder, ids):
    array = json.dumps(ids).encode()
    done = sheaf("tokenize", "--model", folder, "--decode", input=array, encoding=None)
    return done.stdout.decode()


def prompt_ids(tokenizer, text):
    """The library's ids, but for the start tokens that it adds to a text which begins with them."""
    framed = tokenizer.encode(text)
    added = framed.sequence_ids.index(0) if 0 in framed.sequence_ids else 0
    own = tokenizer.encode(text, add_special_tokens=False).ids
    return framed.ids[added:] if own[:added] == framed.ids[:added] else framed.ids


def check(sheaf, folder, *texts):
    tokenizer = reference(folder)
    for text in texts:
        ids = prompt_ids(tokenizer, text)
        assert encode(sheaf, folder, text) == ids
        assert decode(sheaf, folder, ids) == tokenizer.decode(ids, skip_special_tokens=False)


def test_tiny_model_on_random_text(sheaf, tiny_model):
    check(sheaf, tiny_model, "", " ", "\0", "a\n", random_text(1, 20000))


def test_gpt2_on_random_text(sheaf, gpt2):
    assert encode(sheaf, gpt2, "Hello world") == [15496, 995]
    check(sheaf, gpt2, random_text(2, 50000))


def test_distilgpt2_on_random_text(sheaf, distilgpt2):
    check(sheaf, distilgpt2, random_text(3, 5000))


def test_random_ids_decode_alike(sheaf, tiny_model):
    tokenizer = reference(tiny_model)
    ids = random.Random(4).choices(range(tokenizer.get_vocab_size()), k=20000)
    assert decode(sheaf, tiny_model, ids) == tokenizer.decode(ids, skip_special_tokens=False)


def test_characters_fall_in_the_same_classes(sheaf, tmp_path):
    """A probe merges with the byte after it only if they share a word, which shows the class."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    merges = [(probe, byte) for probe in "a1!" for byte in alphabet]
    spellings = alphabet + [probe + byte for probe, byte in merges]
    tokenizer = Tokenizer(models.BPE({each: i for i, each in enumerate(spellings)}, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = ByteLevelDecoder()
    tokenizer.save(str(tmp_path / "tokenizer.json"))

    # Both sides of every edge between classes, as Python knows them, and some that are newer.
    def kind(code):
        return chr(code).isalpha(), chr(code).isnumeric(), chr(code).isspace()

    edges = [code for code in range(1, 0x32400) if kind(code) != kind(code - 1)]
    codes = [*edges, *(code - 1 for code in edges), 0x180E, 0x1C89, 0x10D40, 0x11F04, 0x2EBF0]
    text = "".join(f"a{c}\n1{c}\n!{c}\n" for c in map(chr, filter(is_scalar, codes)))
    assert encode(sheaf, tmp_path, text) == tokenizer.encode(text).ids


@pytest.mark.parametrize("seed", range(16))
def test_options_of_the_pipeline(sheaf, tiny_model, tmp_path, seed):
    rng = random.Random(seed)
    tokenizer = reference(tiny_model)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.ByteLevel(add_prefix_space=bool(seed & 1), use_regex=bool(seed & 2))]
    )
    tokenizer.model.ignore_merges = bool(seed & 4)
    if seed & 8:
        template = processors.TemplateProcessing(
            single="[a] $A [b] [a]", special_tokens=[("[a]", 1), ("[b]", 2)]
        )
        tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])

    contents = ["<m>", "<m>>", "m><", "the", "ing", "two words", "\u65e5\u672c", "\xe9!"]
    options = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    for content in contents:
        chosen = {option: rng.random() < 0.4 for option in options}
        tokenizer.add_tokens([AddedToken(content, **chosen)])
    tokenizer.save(str(tmp_path / "tokenizer.json"))

    check(sheaf, tmp_path, "", random_text(seed, 3000, contents))


@pytest.mark.parametrize("unit", ["the", " ", "\u65e5"])
def test_a_word_of_a_megabyte(sheaf, tiny_model, unit):
    text = unit * (2**20 // len(unit.encode())) + "!"
    assert encode(sheaf, tiny_model, text) == reference(tiny_model).encode(text).ids


def test_file_saved_on_windows(sheaf, tiny_model, tmp_path):
    tokenizer = reference(tiny_model)
    saved = "\ufeff" + tokenizer.to_str(pretty=True).replace("\n", "\r\n")
    (tmp_path / "tokenizer.json").write_bytes(saved.encode())
    assert encode(sheaf, tmp_path, "the end") == tokenizer.encode("the end").ids


@pytest.mark.parametrize(
    ("flags", "given", "message"),
    [
        ([], b"ab\xff", b"invalid UTF-8 at byte 3"),
        (["--decode"], b"[1, 2", b"standard input"),
        (["--decode"], b"7", b"expected a JSON array"),
        (["--decode"], b"[1, 503]", b"element 2 is not a token id"),
        (["--decode"], b"[-1]", b"element 1 is not a token id"),
        (["--decode"], b"[1.5]", b"element 1 is not a token id"),
    ],
)
def test_bad_input_is_refused(sheaf, tiny_model, flags, given, message):
    done = sheaf("tokenize", "--model", tiny_model, *flags, input=given, encoding=None, status=2)
    assert message in done.stderr
    assert done.stdout == b""


def test_a_model_is_needed(sheaf, tmp_path):
    assert "--model" in sheaf("tokenize", status=2).stderr
    assert "tokenizer.json" in sheaf("tokenize", "--model", tmp_path, status=2).stderr
