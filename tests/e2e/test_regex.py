"""Regular expressions, against Python's re."""

import random
import re
import unicodedata

import pytest
from constraint_tool import judge, texts_over
from files import write_rows

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

# Each pattern has texts that match and texts that do not.
TABLE = {
    r"": ["", "a"],
    r"yes|no|": ["yes", "no", "", "yesno"],
    r"^(?P<year>\d{4})-(?:0[1-9]|1[0-2])$": ["2024-02", "2024-13", "2024-02\n"],
    r"\Aa+?b*?c??\Z": ["a", "aabbc", "bc", "acc"],
    r"a{,2}b{2,}c{,}": ["bb", "aabbbcc", "aaabb", "ab"],
    r"a{}b{x}c{1,2": ["a{}b{x}c{1,2", "abc"],
    r"(ab){2,3}?": ["ab", "abab", "ababab", "abababab"],
    r"(a*)*b": ["b", "a" * 12 + "b", "a" * 12],
    r"[]a-]": ["]", "a", "-", "b"],
    r"[^]a]": ["]", "a", "\n", "é", "😀"],
    r"[\b\1\101\]]": ["\b", "\1", "A", "]", "b"],
    r"\0\07\101\x41\u00e9\U0001F600": ["\0\7AAé😀", "007"],
    r"\a\f\n\r\t\v\.\\\ \é": ["\a\f\n\r\t\v.\\ é", "afnrtv"],
    r".": ["a", "\r", "\n", "\0", "日", "\U0010ffff", "", "ab"],
    r"[α-ω]{2}[\ud7ff-\ue000]": ["αω\ud7ff", "αω\ue000", "aω\ue000"],
    r"\D\S\W": ["é日—", "٣a ", "a\u00a0 ", "aaé"],
    r"[\s\S]{2}": ["\n日", "a"],
    r"[^\W\d_]+": ["abc", "a1", "a_"],
    r"(?i)straße [a-cé]": ["STRAßE B", "Straße É", "strasse a", "straße d"],
    r"(?i)[^ks][^ΐ]": ["aa", "Ka", "\u212aa", "ſa", "a\u1fd3"],
    r"a(?i:b(?-i:c)d)e": ["aBcDe", "ABcde", "abCde", "abcdE"],
    r"(?s).(?-s:.)": ["\na", "a\n"],
    r"(?iu)\w+\s\dσ": ["é日_²\u00a0٣Σ", "é- 3σ", "a ²σ"],
    r"(?u)\W\D\S[^\W\d]": ["—é日é", "éé日é", "—٣日é", "—é\x85é", "—é日٣"],
    r"x{1000}": ["x" * 999, "x" * 1000, "x" * 1001],
}

REFUSALS = {
    r"(a)\1": "column 4: a back-reference",
    r"(?P<x>a)(?P=x)": "column 9: a back-reference",
    r"a(?=b)": "column 2: look-ahead",
    r"é(?<!b)": "column 2: look-behind",
    r"a\b": "column 2: a word boundary",
    r"a*+": "column 2: a possessive",
    r"(?>a)": "column 1: an atomic group",
    r"(?x)a": "column 1: a flag, (?x",
    r"a(?i)b": "column 2: a flag is supported only at the start",
    r"[\p{Klingon}]": 'column 2: "Klingon" is not a general category or a script',
    r"\p{gc=Han}": 'column 1: "gc=Han" is not',
    r"\p{sc=L}": 'column 1: "sc=L" is not',
    r"\p{L": "column 1: expected a Unicode class",
    r"[\pL-z]": "column 2: a range cannot end at a class",
    r"\pN" * 201: "column 601: a pattern may have at most 200",
    r"[[:alpha:]]": "column 2: a POSIX class",
    r"a^b": "column 2: an anchor",
    r"(a$)+": "column 3: an anchor",
    r"a(b": "column 2: this ( is never closed",
    "a\nb)": "line 2, column 2: this ) closes nothing",
    r"a[]": "column 2: this [ is never closed",
    r"a**": "column 3: nothing to repeat",
    r"a{3,2}": "column 2: the least count",
    r"[z-a]": "column 2: the range runs backwards",
    r"[\w-a]": "column 2: a range cannot end at a class",
    r"\q": "column 1: unknown escape",
    r"\x4": "column 1: \\x needs 2",
    r"\U00110000": "column 1: the escape is past",
    "a\\": "column 2: the pattern ends",
    "(" * 5000: "column 101: nested more than 100",
    "a" * 70000: "over the limit of 65536",
    r"a{99999999999}": "1000000",
}

ATOMS = [*"aab1 .", r"\d", r"\w", r"\s", r"\D", r"\W", r"\S", "[ab]", "[^a]", r"[^\d\s]", r"\n"]
QUANTIFIERS = ["", "", "", "*", "+", "?", "*?", "{2}", "{,2}", "{1,3}?", "{2,}", "{0}"]


def random_pattern(rng, depth):
    def piece():
        is_group = depth > 0 and rng.random() < 0.3
        atom = f"({random_pattern(rng, depth - 1)})" if is_group else rng.choice(ATOMS)
        return atom + rng.choice(QUANTIFIERS)

    def branch():
        return "".join(piece() for _ in range(rng.randint(0, 3)))

    return "|".join(branch() for _ in range(rng.choice([1, 1, 2, 3])))


def matches(match, pattern, texts):
    compiled = re.compile(pattern)
    return {"accepted": [match(compiled, text) is not None for text in texts]}


def test_the_table_agrees_with_fullmatch(sheaf):
    for (pattern, texts), reply in zip(
        TABLE.items(), judge(sheaf, "regex", TABLE.items()), strict=True
    ):
        assert reply == matches(re.Pattern.fullmatch, pattern, texts), pattern
        assert set(reply["accepted"]) == {True, False}, pattern


def test_random_patterns_agree_with_fullmatch(sheaf):
    rng = random.Random(1)
    texts = texts_over("ab1 \n", 4)
    cases = [(random_pattern(rng, 1), rng.sample(texts, 50)) for _ in range(400)]

    for (pattern, sample), reply in zip(cases, judge(sheaf, "regex", cases), strict=True):
        assert reply == matches(re.Pattern.fullmatch, pattern, sample), pattern


def test_many_branches_that_start_alike_agree_with_fullmatch(sheaf):
    rng = random.Random(4)
    texts = texts_over("abc", 4)
    endings = ["", "", "a*", "[bc]"]
    patterns = [
        "|".join(text + rng.choice(endings) for text in rng.choices(texts, k=40)) for _ in range(20)
    ]

    replies = judge(sheaf, "regex", [(pattern, texts) for pattern in patterns])
    for pattern, reply in zip(patterns, replies, strict=True):
        assert reply == matches(re.Pattern.fullmatch, pattern, texts), pattern


def test_nested_counts_agree_with_fullmatch(sheaf):
    rng = random.Random(3)

    def counted(body):
        least = rng.randint(0, 2)
        return f"({body}){{{least},{least + rng.randint(1, 2)}}}"

    def separated(body):
        return counted(body + rng.choice(["b?", "b*", "a?", "(b|aa)?", "[ab]"]))

    texts = texts_over("ab", 7)
    bodies = [separated(counted(rng.choice(["a", "[ab]", "a|ab"]))) for _ in range(150)]
    cases = [(body, texts) for body in bodies[:120] + [separated(body) for body in bodies[120:]]]

    for (pattern, _), reply in zip(cases, judge(sheaf, "regex", cases), strict=True):
        assert reply == matches(re.Pattern.fullmatch, pattern, texts), pattern


def test_counts_that_read_a_text_in_many_ways_stay_quick(sheaf, tiny_model, tmp_path):
    job = ["--model", tiny_model, "--prompt", "A", "--out", tmp_path / "job", "--threads", 1]
    pattern = r"(([^.]{1,30} ?){1,30}\.? ?){1,30}"
    sheaf(
        "run", *job, "--regex", pattern, "--ignore-eos", "--max-tokens", 200, timeout=10, status=3
    )
    assert sheaf.export(tmp_path / "job")[0]["completion_tokens"] == 200


def test_a_search_is_tied_only_where_it_has_anchors(sheaf):
    patterns = [
        "",
        "ab",
        "^a",
        "a$",
        "^a+$",
        "^$",
        "^a|b$",
        "(^a|b)c",
        "a(b$|c)",
        "^(a|bc)$",
        "(^|c)a",
    ]
    texts = texts_over("abc", 4)

    for pattern, reply in zip(
        patterns, judge(sheaf, "search", [(p, texts) for p in patterns]), strict=True
    ):
        assert reply == matches(re.Pattern.search, pattern, texts), pattern


def test_random_punctuation_is_read_as_python_reads_it(sheaf):
    rng = random.Random(2)
    patterns = [
        "".join(rng.choices("aa1-,^$|*+?(){}[]\\d", k=rng.randint(1, 7))) for _ in range(2000)
    ]
    cases = [(p, [p, p.replace("\\", ""), "aa", "a1", "", *"a1-,^[]{}\\d"]) for p in patterns]

    for (pattern, texts), reply in zip(cases, judge(sheaf, "regex", cases), strict=True):
        try:
            expected = matches(re.Pattern.fullmatch, pattern, texts)
        except re.error:
            assert "error" in reply, pattern
        else:
            assert reply == expected or "supported" in reply.get("error", ""), pattern


def test_classes_hold_only_what_pythons_do(sheaf):
    """Tries ASCII, and both sides of every edge of Python's classes."""
    every = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x110000)]))
    cases = []
    for letter in "dws":
        edges = set(every[:128])
        for run in re.finditer(rf"\{letter}+", every):
            edges.update(every[i] for end in run.span() for i in (end - 1, end))
        for name in (letter, letter.upper()):
            cases += [(form % name, sorted(edges)) for form in (r"\%s", r"[^\%s]")]

    for (pattern, texts), reply in zip(cases, judge(sheaf, "regex", cases), strict=True):
        for text, accepted in zip(texts, reply["accepted"], strict=True):
            if accepted or text.isprintable() and text.isascii():
                assert accepted == bool(re.fullmatch(pattern, text)), (pattern, text)


def test_categories_agree_with_unicodedata(sheaf):
    """Tries both sides of every edge between categories, among characters as old as Unicode 3.2."""
    old = unicodedata.ucd_3_2_0
    kinds = {c: unicodedata.category(c) for c in map(chr, range(0x10000))}
    stable = [c for c, kind in kinds.items() if kind == old.category(c) not in ("Cn", "Cs")]
    pairs = zip(stable, stable[1:], strict=False)
    texts = sorted({c for a, b in pairs if kinds[a] != kinds[b] for c in (a, b)} - {"ʕ"})
    forms = {rf"\p{{{kind}}}": kind for kind in set(kinds.values()) - {"Cn", "Cs"}}
    forms |= {r"\pL": "L", r"[\p{Letter}\p{gc=Nd}]": ("L", "Nd"), r"[^\P{math symbol}]": "Sm"}
    forms |= {r"\P{L}": tuple("MNPSZC"), r"[^\pL\p{General_Category=Other}]": tuple("MNPSZ")}

    replies = judge(sheaf, "regex", [(form, texts) for form in forms])
    for (form, start), reply in zip(forms.items(), replies, strict=True):
        assert reply == {"accepted": [kinds[c].startswith(start) for c in texts]}, form


def test_scripts_and_unassigned_code_points(sheaf):
    texts = "aαж日𠀀あー1\ue000\u0378"
    members = {
        r"\p{Han}": "日𠀀",
        r"\p{Script=Greek}": "α",
        r"[\p{sc=Cyrl}\p{latin}]": "aж",
        r"\p{Hiragana}": "あ",
        r"\p{scx=Hiragana}": "あー",
        r"\P{Han}": "aαжあー1\ue000",
        r"[^\p{L}]": "1\ue000",
        r"\p{Cn}": "\u0378",
    }
    replies = judge(sheaf, "regex", [(pattern, texts) for pattern in members])
    for (pattern, expected), reply in zip(members.items(), replies, strict=True):
        assert reply == {"accepted": [c in expected for c in texts]}, pattern


def test_refusals_name_the_place_and_cause(sheaf):
    replies = judge(sheaf, "regex", [(pattern, []) for pattern in REFUSALS])
    for expected, reply in zip(REFUSALS.values(), replies, strict=True):
        assert expected in reply["error"]


SAMPLED = [
    r"yes|no|maybe",
    r"\d{3}-\d{3}-\d{4}",
    r"[a-z]{1,8}@[a-z]{2,6}\.(com|org)",
    r"((25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(25[0-5]|2[0-4]\d|1?\d?\d)",
    r"-?(0|[1-9]\d{0,5})(\.\d{1,3})?([eE][-+]?\d)?",
    r"^(?P<hour>[01]\d|2[0-3]):[0-5]\d$",
    r"#[0-9a-fA-F]{6}",
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    r"[A-Z][a-z]{0,9}( [a-z]{1,6}){1,4}[.!?]",
    r'"[^"\\\n]{0,20}"',
    r"\w{1,5}\s\w{1,5}",
    r"\W{3}\D{3}\S{3}",
    r"[^\w\s]{2,6}",
    r".{5,12}",
    r"[α-ω]{3,6}",
    r"(日本|中国|한국)[😀-😏]{1,2}",
    r"(a|ab)(c|bcd)+?",
    r"(- [a-z]{1,6}\n){2,3}",
    r"M{0,3}(CM|CD|D?C{0,3})(XC|XL|L?X{0,3})(IX|IV|V?I{0,3})",
    r"(the|a) \d+ (river|rivers)\.",
]


def test_every_sample_that_stops_matches(sheaf, tiny_model, tmp_path):
    rows = [{"prompt": "The river", "settings": {"regex": pattern}} for pattern in SAMPLED]
    prompts = tmp_path / "rows.jsonl"
    write_rows(prompts, rows)

    job = ["--model", tiny_model, "--prompts", prompts, "--out", tmp_path / "job", "--threads", 1]
    sheaf("run", *job, "--n", 50, "--temperature", 1.5, "--max-tokens", 64, status=3)
    results = sheaf.export(tmp_path / "job")

    stopped = [result for result in results if result["finish_reason"] == "stop"]
    assert len(results) == 1000
    assert len(stopped) > 900
    assert len({result["text"] for result in stopped}) > 500
    assert {result["settings"]["regex"] for result in stopped} == set(SAMPLED)
    for result in stopped:
        assert re.fullmatch(result["settings"]["regex"], result["text"]), result
