"""JSON Schema, against Python's jsonschema."""

import itertools
import json
import random
from decimal import Decimal

import pytest
from constraint_tool import in_decimal, judge
from files import FIXTURES, write_rows
from jsonschema import Draft202012Validator

FOLDER = FIXTURES / "schemas"
SCHEMAS = {path.stem: json.loads(path.read_bytes()) for path in sorted(FOLDER.glob("*.json"))}
INTEGER = {"type": "integer"}
UUID = "123e4567-e89b-12d3-A456-426614174000"

# Each schema has valid and invalid instances, and Sheaf must agree with jsonschema on all of them.
TABLE = [
    ({"type": ["integer", "null"]}, [0, -12, None, 1.5, "1", True]),
    ({"minimum": 2, "maxLength": 1}, [2, 1, "😀", "ab", [], {"a": [None]}]),
    ({"enum": [1, "ab", "abc", [1]], "maxLength": 2}, [1, True, "ab", "abc", [1], [True]]),
    ({"enum": [0, 5, "a"], "type": "integer", "exclusiveMinimum": 0}, [0, 5, "a"]),
    ({"const": {"a": [1, "\0"]}}, [{"a": [1, "\0"]}, {"a": [1]}, {}]),
    ({"allOf": [{"enum": [1, 2]}, {"enum": [2.0, True]}]}, [1, 2, True]),
    ({"prefixItems": [INTEGER, True], "items": False}, [[], [1], [1, "a"], [1, 2, 3], ["a"]]),
    (
        {"prefixItems": [True], "items": INTEGER, "minItems": 2, "maxItems": 3},
        [["a"], ["a", 1], ["a", "b"], [1, 2, 3], [1, 2, 3, 4]],
    ),
    ({"maxItems": 0}, [[], [1]]),
    ({"properties": {"a": False, "b": True}}, [{}, {"a": 1}, {"b": 1}]),
    ({"required": ["a"]}, [{}, {"a": 1}, {"a": 1, "b": 2}, {"b": 2}]),
    (
        {"properties": {"ab": INTEGER}, "additionalProperties": {"type": "null"}},
        [{key: value} for key in ["", "a", "ab", "abc", "b", "\n"] for value in [1, None]],
    ),
    (
        {"$ref": "#/$defs/a%25~0", "maximum": 5, "$defs": {"a%~": {"minimum": 3}}},
        [2, 3, 5, 6],
    ),
    (
        {"properties": {"a": INTEGER}, "allOf": [{"additionalProperties": False}]},
        [{}, {"a": 1}],
    ),
    ({"oneOf": [INTEGER, {"enum": ["a", None]}, {"const": "b"}]}, [1, "a", "b", "c", None]),
    ({"pattern": "b+$"}, ["ab", '"\nb', "ba"]),
    (SCHEMAS["sentiment"], [{"tone": "mixed", "confidence": x} for x in [0, 0.25, 1.0, 1.01]]),
    (SCHEMAS["person"], [{"name": "É", "age": age, "nickname": None} for age in [129, 130]]),
    (SCHEMAS["owner"], [{"pet": pet} for pet in [{}, {"kind": "dog"}, {"kind": "cow"}]]),
    (SCHEMAS["tree"], [{"value": 1, "children": [{"value": x}]} for x in [2, "2"]]),
    (SCHEMAS["place"], [{"position": x, "label": 1} for x in [[-90, 1e30], [91, 0], [0]]]),
    (SCHEMAS["siblings"], [{}, {"x": 4}, {"x": 5}, {"x": 4, "y": "cab"}, {"y": "ba"}]),
    ({"format": "uuid"}, [UUID, UUID[:-1], UUID.replace("e", "g")]),
    ({"format": "time"}, ["23:59:59.5Z", "00:00:00-08:00", "24:00:00Z", "12:00:00"]),
    ({"format": "date-time"}, ["2024-02-29T01:02:03Z", "2023-02-29T01:02:03Z", "2024-02-29"]),
    ({"format": "ipv4"}, ["0.10.199.255", "1.2.3.256", "01.2.3.4", "1.2.3"]),
    ({"format": "ipv6"}, ["::", "1::2:3", "1:2:3:4:5:6:7:8", "1::2::3", "1:2:3:4::5:6:7:8", "g::"]),
    ({"format": "email", "maxLength": 12}, ["a.b@ex.org", "a.b.ex.org", "a.b@example.org"]),
    ({"format": "no such format", "x-unknown": 1, "type": "string"}, ["a", 1]),
    ({"format": "date", "pattern": "^2024"}, ["2024-02-29", "2023-02-28", "2024-02-30"]),
    ({"pattern": "^(a*)*$", "maxLength": 3}, ["", "aaa", "aaaa", "b"]),
    ({"pattern": "a", "maxLength": 900000}, ["bab", "b"]),
    ({"enum": ["a", "ab", [1], ["b"]], "pattern": "b", "items": INTEGER}, ["a", "ab", [1], ["b"]]),
    ({"multipleOf": 7}, [0, -14, 700000000007, 7.0, 8, 7.5]),
    ({"multipleOf": 0.01}, [0.07, 19.99, 12.5, 123456.29, 0.005]),
    ({"multipleOf": 86400, "type": "integer"}, [0, 172800, 3600]),
    ({"oneOf": [INTEGER, {"type": "number"}]}, [1, 1.0, 1.5]),
    ({"not": {"enum": ["a", 2, None]}}, ["a", "ab", 2, 2.0, 3, None, True]),
    ({"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}, [{}, {"b": 1}, {"a": 1, "b": 1}, 1]),
    (
        {
            "properties": {"a": INTEGER, "b": INTEGER},
            "if": {"properties": {"a": {"const": 1}}},
            "then": {"required": ["b"]},
        },
        [{"a": 1}, {"a": 1, "b": 2}, {"a": 2}, {}],
    ),
    (
        {"patternProperties": {"^a": INTEGER, "b$": {"minimum": 2}}, "additionalProperties": False},
        [{"ab": 2, "b": 2.5}, {"ab": 1}, {"ab": 2.5}, {"c": 1}],
    ),
    ({"propertyNames": {"enum": ["a", "b"]}}, [{"b": 1, "a": 2}, {"c": 1}]),
    ({"minProperties": 2, "maxProperties": 3}, [dict.fromkeys("dcba"[:n]) for n in range(5)]),
    (
        {"properties": dict.fromkeys("abc", True), "dependentRequired": {"b": ["a", "c"]}},
        [dict.fromkeys(names) for names in ["", "b", "ab", "bc", "ac", "abc"]],
    ),
    (
        {"items": {"enum": list(range(50))}, "uniqueItems": True, "minItems": 2},
        [[1], [49, 3, 20], [3, 20, 3], list(range(49, -1, -1))],
    ),
    (
        {"items": {"type": "string"}, "uniqueItems": True},
        [["bar", "baz", "Bar", "bars", "ba", "", "梨", 'a"\n'], ["pear", "fig", "pear"], ["", ""]],
    ),
    (
        {"items": {"type": "number"}, "uniqueItems": True},
        [[2024, 2025, 20245, 2024.5, -1.0, 0], [1, 1.0], [12.5, 3, 12.5]],
    ),
    (
        {"items": {"type": "boolean"}, "uniqueItems": True, "minItems": 3},
        [None, [True, False, True], [True, False]],
    ),
    (
        {"items": {"enum": [{"a": 1, "b": 2}, {"b": 2, "a": 1.0}, 1e-7, 2.0]}, "uniqueItems": True},
        [[2, {"a": 1, "b": 2}], [{"a": 1, "b": 2}, {"b": 2, "a": 1.0}], [2, 2.0]],
    ),
    (
        {"items": {"prefixItems": [INTEGER, INTEGER]}, "uniqueItems": True},
        [[[2, 1], [], [1, 1]], [[2, 1], [2, 1]], [[], []]],
    ),
    (
        {"items": {"properties": {"a": INTEGER}, "propertyNames": False}, "uniqueItems": True},
        [[{}], [{}, {}]],
    ),
    (
        {"items": SCHEMAS["person"], "uniqueItems": True},
        [
            [{"name": n, "age": 1, "nickname": None} for n in names]
            for names in [["Anna", "Anne"], "AA"]
        ],
    ),
    (
        {
            "$id": "https://example.org/a/root",
            "prefixItems": [{"$ref": "../b/whole"}, {"$ref": "#small"}],
            "$defs": {"a": {"$id": "/b/whole"} | INTEGER, "b": {"$anchor": "small", "maximum": 1}},
        },
        [[5, 0.5], [0.5], [5, 5]],
    ),
]

REFUSALS = [
    ({"properties": {"a/b": {"contains": {}}}}, '"contains" at #/properties/a~1b/contains'),
    ({"$ref": "#/$defs/a", "$defs": {"a": {"unevaluatedItems": {}}}}, "#/$defs/a/unevaluatedItems"),
    ({"items": {"type": "string", "not": {"format": "date"}}}, "#/items/not: no value was found"),
    ({"type": "string", "oneOf": [{"format": "ipv4"}, {"format": "ipv6"}]}, "#/oneOf: no value"),
    ({"multipleOf": 0.0254001}, "#/multipleOf: this divisor is supported only between bounds"),
    ({"multipleOf": 0}, "expected a number above 0"),
    ({"pattern": "a(?=b)"}, '"pattern" at #/pattern: '),
    ({"patternProperties": {"a.{30}$": {}}}, "#/patternProperties: too large"),
    ({"$ref": "other.json"}, "only references within the schema"),
    ({"$ref": "#/$defs/a"}, "names nothing"),
    ({"anyOf": [{"$ref": "#"}, INTEGER]}, "leads back here"),
    ({"type": "text"}, "#/type: expected null"),
    ({"minLength": -1}, "expected a whole number"),
    ({"minItems": 1e12}, "#/minItems: the bound is too large"),
    ({"properties": {"a": 1}}, "at #/properties/a: expected a schema"),
    ('{"type": "null", "type": "string"}', "duplicate"),
    ('{"type":\n}', "line 2, column 1"),
    ('{"items":' * 100 + "{}" + "}" * 100, "nests more than 64"),
    ({"anyOf": [True] * 30000}, "more than 20000 subschemas"),
    ({"allOf": [{"anyOf": [{"minimum": 1}, {"maximum": 2}] * 5}] * 12}, "too complex"),
    ({"title": "a" * 2**20}, "longer than"),
]


def is_valid(schema, instance):
    checker = Draft202012Validator.FORMAT_CHECKER
    return in_decimal(Draft202012Validator)(schema, format_checker=checker).is_valid(instance)


def replies(sheaf, cases):
    written = [(s if isinstance(s, str) else json.dumps(s), texts) for s, texts in cases]
    return judge(sheaf, "json_schema", written)


def assert_agreement(sheaf, cases):
    for (schema, texts), reply in zip(cases, replies(sheaf, cases), strict=True):
        assert "error" not in reply, (schema, reply)
        for text, accepted in zip(texts, reply["accepted"], strict=True):
            assert accepted == is_valid(schema, json.loads(text)), (schema, text)


@pytest.mark.parametrize("layout", [{}, {"indent": 4}, {"separators": (",", ":")}])
def test_instances_are_judged_as_jsonschema_does(sheaf, layout):
    for schema, instances in TABLE:
        assert {is_valid(schema, instance) for instance in instances} == {True, False}, schema

    def texts(instances):
        return [json.dumps(instance, ensure_ascii=False, **layout) for instance in instances]

    assert_agreement(sheaf, [(schema, texts(instances)) for schema, instances in TABLE])


def test_one_value_in_two_spellings_is_not_two_items(sheaf):
    def ordered(*names):
        return {"properties": dict.fromkeys(names, True)}

    texts = ['["a","\\u0061"]', '["/","\\/"]', "[0.5,0.50]", "[10,1e1]", "[0,-0]", "[0,-0.0]"]
    texts += ['[{"a":1,"b":2},{"b":2,"a":1}]', '[{"a":[1]},{\n "a": [ 1.0 ] }]']
    texts += ["[9007199254740992,9007199254740993.0]", '["a b","ab","10","1",10,1.50,[1, 0],[10]]']
    items = [True, {"anyOf": [ordered("a", "b"), ordered("b", "a")]}]
    assert_agreement(sheaf, [({"items": item, "uniqueItems": True}, texts) for item in items])


def test_keys_that_a_schema_describes_do_not_repeat(sheaf):
    schemas = [{"patternProperties": {"^b": True}}, {"minProperties": 2}, {"propertyNames": True}]
    texts = ['{"bar":1,"baz":2}', '{"bar":1,"baz":2,"bar":3}']
    for reply in replies(sheaf, [(schema, texts) for schema in schemas]):
        assert reply["accepted"] == [True, False]


def test_numbers_near_their_bounds(sheaf):
    generator = random.Random(7)
    cases = []
    for _ in range(60):
        scale = Decimal(10) ** generator.randint(-4, 6)
        low = generator.randint(-1200, 1200) * scale
        high = low + 3 + generator.randint(0, 1200) * scale
        kind = generator.choice(["integer", "number"])
        schema = {
            "type": kind,
            generator.choice(["minimum", "exclusiveMinimum"]): float(low),
            generator.choice(["maximum", "exclusiveMaximum"]): float(high),
        }

        steps = [sign * Decimal(10) ** power for sign in (-1, 0, 1) for power in (-4, -1, 0, 2)]
        numbers = [centre + step for centre in (low, high, 0, (low + high) / 2) for step in steps]
        texts = {str(int(x)) if kind == "integer" else f"{x + 0:f}" for x in numbers}
        cases.append((schema, sorted(texts)))
    assert_agreement(sheaf, cases)


def test_dates_exist(sheaf):
    days = [f"2023-{month:02}-{day:02}" for month in range(14) for day in range(33)]
    leap_days = [f"{year:04}-02-29" for year in [*range(0, 2500, 50), *range(1990, 2030)]]
    assert_agreement(sheaf, [({"format": "date"}, [f'"{day}"' for day in days + leap_days])])


def test_patterns_combine_with_lengths(sheaf):
    words = ["".join(word) for size in range(6) for word in itertools.product('a"', repeat=size)]
    patterns = ['^a+"*$', 'a"', '^(a|""){1,3}$', '^(a"?)*$']
    bounds = [{"minLength": 3}, {"maxLength": 4}, {"minLength": 2, "maxLength": 3}]
    texts = [json.dumps(word) for word in words]
    assert_agreement(sheaf, [({"pattern": p} | b, texts) for p in patterns for b in bounds])


def test_texts_that_a_parser_would_reject_or_misread(sheaf):
    extras = {"properties": {"a/": INTEGER}, "additionalProperties": True}
    cases = [
        (extras, ['{"\\u0061/":null}', '{"a\\/":null}', '{"a/":1,"a/":null}', '{"a/":1,}']),
        ({}, ['"\n"', '"\\ud83d"', '"\\ude00"', '"\\x"', "01", "1.", "1e999", "[,]", "[1,]"]),
        ({}, ["[" + " " * 30 + "]", "[\n\n]", "1" * 30, "1 "]),
        ({"minLength": 2}, ['"\\ud83d\\ude00"', '"\\n"']),
        ({"exclusiveMaximum": 1}, ["0.99999999999999999"]),
        ({"exclusiveMaximum": 0}, ["-0", "-0.0"]),
    ]
    for (_, texts), reply in zip(cases, replies(sheaf, cases), strict=True):
        assert reply == {"accepted": [False] * len(texts)}, texts


def test_refusals_name_the_cause(sheaf):
    answers = replies(sheaf, [(schema, []) for schema, _ in REFUSALS])
    for (_, message), reply in zip(REFUSALS, answers, strict=True):
        assert message in reply.get("error", "")


def test_a_schema_without_instances_is_refused(sheaf):
    endless = {"type": "array", "items": {"$ref": "#"}, "minItems": 1}
    schemas = [False, {"enum": []}, INTEGER | {"minimum": 1.2, "maximum": 1.8}, endless]
    assert all("error" in reply for reply in replies(sheaf, [(s, []) for s in schemas]))


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("email", "first.last+tag@mail.example.org", ["a..b@example.org", "a@-b.org", "a@b"]),
        ("email", "+r&d=1@pre--view.example.org", ["a@ab--c.org", ".a@example.org"]),
        ("uri", "http://preview-1--my_site.xn--bcher-kva.de:65535/", ["http://a.org:65536/"]),
        ("hostname", "db-1.example.org", ["-a.org", "a_b", "a..b", "a" * 64]),
        (
            "uri",
            "https://example.org:8080/a%20b?c=d#e",
            ["example.org", "http://a b", "http://a/%"],
        ),
        ("uri", "mailto:someone@example.org", ["mailto", ":a", "1a:b"]),
        ("duration", "P1Y2M3DT4H5M6S", ["P", "PT", "P1H", "P1W2D", "P1D2Y"]),
        ("uuid4", "123e4567-e89b-42d3-a456-426614174000", [UUID]),
    ],
)
def test_formats_that_jsonschema_does_not_check(sheaf, name, good, bad):
    (reply,) = replies(sheaf, [({"format": name}, [json.dumps(text) for text in [good, *bad]])])
    assert reply == {"accepted": [True] + [False] * len(bad)}


def test_what_is_not_enforced_is_named_once(sheaf, tiny_model, tmp_path):
    schemas = [{"type": "null", "x-own": index, "format": "colour"} for index in range(3)]
    schemas += [{"type": "null", f"x-{index}": 0} for index in range(40)]
    write_rows(
        tmp_path / "rows.jsonl", [{"prompt": "a", "settings": {"json_schema": s}} for s in schemas]
    )
    (tmp_path / "schema.json").write_text('{"minlength": 1, "x-own": 0, "title": "a"}')

    job = ["--model", tiny_model, "--prompts", tmp_path / "rows.jsonl"]
    said = sheaf("check", *job, "--json-schema", f"@{tmp_path}/schema.json").stderr
    assert '"minlength" is unknown, and constrains nothing; did you mean "minLength"?' in said
    assert 'rows.jsonl:1: json_schema: the format "colour" is unknown' in said
    assert (said.count('"x-own"'), said.count('"colour"'), said.count('"title"')) == (1, 1, 0)
    assert said.count("is unknown") == 20


@pytest.fixture
def sample(sheaf, tiny_model, tmp_path):
    """Samples 50 texts for each schema, with a bias towards the tokens that are named."""
    vocabulary = json.loads((tiny_model / "tokenizer.json").read_bytes())["model"]["vocab"]

    def run(schemas, biases):
        bias = {str(vocabulary[token]): value for token, value in biases.items()}
        rows = [
            {"prompt": "JSON:", "settings": {"json_schema": schema, "logit_bias": bias}}
            for schema in schemas
        ]
        prompts = tmp_path / "rows.jsonl"
        write_rows(prompts, rows)

        job = ["--model", tiny_model, "--prompts", prompts, "--n", 50, "--threads", 1]
        job += ["--temperature", 1.5, "--max-tokens", 200, "--out", tmp_path / "out"]
        sheaf("run", *job, status=None)
        return sheaf.export(tmp_path / "out")

    return run


def test_every_sample_that_stops_is_valid(sample):
    # A random model has no reason to close a string, so it is given one.
    schemas = list(SCHEMAS.values())
    results = sample(schemas, {'"': 6, "]": 2, "}": 2})
    assert len(results) == 1000

    stopped = [result for result in results if result["error"] is None]
    assert {result["error"]["code"] for result in results if result["error"]} == {"incomplete"}
    assert len(stopped) > 800
    assert {result["index"] for result in stopped} == set(range(20))
    for result in stopped:
        assert is_valid(schemas[result["index"]], json.loads(result["text"])), result["text"]


def test_a_strong_bias_towards_whitespace_still_closes(sample):
    schema = SCHEMAS["sentiment"]
    results = sample([schema], {"Ċ": 100, "Ġ": 50, "ĉ": 50})
    assert len(results) == 50
    for result in results:
        assert result["finish_reason"] == "stop"
        assert result["text"].count("\n") == 4
        assert is_valid(schema, json.loads(result["text"]))
