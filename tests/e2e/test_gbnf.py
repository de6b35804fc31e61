"""GBNF grammars, against checkers that know nothing of them."""

import ast
import json
import random
import re

import pytest
from constraint_tool import judge, texts_over

ARITHMETIC = """\
# Sums and products of whole numbers.
root   ::= term ("+" term)*
term   ::= factor ("/" factor)*  # binds tighter
factor ::=
    [1-9]+ |
    "(" root ")"
"""

JSON = r"""
root   ::= ws value ws
value  ::= object | array | string | number
         | "true" | "false" | "null"
object ::= "{" ws (
    member ws           # the first needs no comma
    ("," ws member ws)*
)? "}"
member ::= string ws ":" ws value
array  ::= "[" ws (value ws ("," ws value ws)*)? "]"
string ::= "\"" ([^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4}))* "\""
number ::= "-"? ("0" | [1-9] [0-9]*) ("." [0-9]+)? ([eE] [-+]? [0-9]+)?
ws     ::= [ \t\n\r]*
"""

# Each is followed by a regular expression for the same texts.
REGULAR = {
    'root ::= list-item{1,2}\nlist-item ::= "-" [^\\n-]+ "\\n"': r"(-[^\n-]+\n){1,2}",
    'root ::= | "a" | ""': "a?",
    'root::="ab"{ 2 }|"b"{2 , }|"a"+?': "abab|bb+|a*",
    'root ::= . "\\u00e9" [\\U000000E9\\x61-b]': r"[\s\S]é[éab]",
    'root ::= [a-] [^a-b] "#"? # "b"': "[a-][^ab]#?",
    'root ::= "a\nb" | [#\\[\\]]': r"a\nb|#",
    'root ::= "a"{0} ("b" | ) "é"': "b?é",
}

REFUSALS = {
    'root ::= "a"\nb ::= "é" c': 'line 2, column 11: rule "c" is not defined',
    'root ::= "a"\n\nroot ::= "b"': 'line 3, column 1: rule "root" is defined twice',
    'start ::= "a"': 'no rule named "root"',
    "": 'no rule named "root"',
    'root = "a"': "line 1, column 6: expected ::=",
    'root ::= "a': 'line 1, column 10: this " is never closed',
    "root ::= [a-": "line 1, column 10: this [ is never closed",
    'root ::= ("a"': "line 1, column 10: this ( is never closed",
    'root ::= "a")': "line 1, column 13: this ) closes nothing",
    'root ::= "a"\n  "b"': "line 2, column 3: expected a rule's name",
    'root ::= "a" |\nb ::= "b"': "line 2, column 3: ::= inside a rule",
    'root ::= "a\r\nb"': "CRLF",
    "root ::= *": "line 1, column 10: expected",
    'root ::= "a"{2,1}': "line 1, column 13: the least count",
    'root ::= "a"{,1}': "line 1, column 13: expected {m}",
    "root ::= [b-a]": "line 1, column 11: the range runs backwards",
    r"root ::= [\d]": "line 1, column 11: unknown escape",
    r'root ::= "\ud83d"': "line 1, column 11: a surrogate",
    "root ::= <think>": "line 1, column 10: matching a token",
    'root ::= sum\nsum ::= sum "+1" | "1"': "recursive",
    "root ::= " + "(" * 5000: "line 1, column 110: nested more than 100",
    "#" * (2 << 20): "over the limit",
}


def is_arithmetic(text):
    try:
        nodes = ast.walk(ast.parse(text, mode="eval"))
    except SyntaxError:
        return False
    kinds = (ast.Expression, ast.BinOp, ast.Add, ast.Div, ast.Constant)
    return all(isinstance(node, kinds) for node in nodes)


def is_json(text):
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def random_json(rng, depth):
    values = [None, True, -12, 0, 1.5e-9, 'é"\n😀', ""]
    if depth > 0:
        children = [random_json(rng, depth - 1) for _ in range(rng.randint(0, 2))]
        values += [children, dict(zip("ab", children, strict=False))] * 6
    return rng.choice(values)


@pytest.mark.parametrize(
    "grammar",
    [
        ARITHMETIC,
        "\ufeff" + ARITHMETIC.replace("\n", "\r\n"),
        ARITHMETIC.replace("\n", "\n\n").strip(),
    ],
    ids=["plain", "bom-crlf", "blank-lines"],
)
def test_arithmetic_agrees_with_pythons_parser(sheaf, grammar):
    texts = texts_over("7+/()", 5) + ["(" * 50 + "1+2" + ")" * n for n in (49, 50, 51)]
    assert judge(sheaf, "grammar", [(grammar, texts)]) == [
        {"accepted": [is_arithmetic(text) for text in texts]}
    ]


def test_json_agrees_with_pythons_parser(sheaf):
    rng = random.Random(3)
    texts = []
    for _ in range(300):
        text = json.dumps(random_json(rng, 3), ensure_ascii=rng.random() < 0.5)
        at = rng.randrange(len(text))
        texts += [text, text[:at] + rng.choice(["", *'[]{}",:\\0e \n']) + text[at + 1 :]]

    assert judge(sheaf, "grammar", [(JSON, texts)]) == [{"accepted": list(map(is_json, texts))}]


def test_palindromes_need_no_look_ahead(sheaf):
    grammar = 'root ::= "a" root "a" | "b" root "b" | [ab]?'
    texts = texts_over("ab", 8)
    assert judge(sheaf, "grammar", [(grammar, texts)]) == [
        {"accepted": [text == text[::-1] for text in texts]}
    ]


def test_regular_grammars_agree_with_fullmatch(sheaf):
    texts = texts_over("ab-\né#", 4) + ["-a\n-b\n", "-a\n-b\n-a\n"]
    replies = judge(sheaf, "grammar", [(grammar, texts) for grammar in REGULAR])

    for pattern, reply in zip(REGULAR.values(), replies, strict=True):
        assert reply == {"accepted": [bool(re.fullmatch(pattern, text)) for text in texts]}, pattern


def test_refusals_name_the_place_and_cause(sheaf):
    replies = judge(sheaf, "grammar", [(grammar, []) for grammar in REFUSALS])
    for expected, reply in zip(REFUSALS.values(), replies, strict=True):
        assert expected in reply["error"]
