"""Random schemas and instances: whatever Sheaf accepts, Python's jsonschema accepts too.

SCHEMA_SEED and SCHEMA_COUNT in the environment give a different or a longer run.
"""

import json
import os
import random

from constraint_tool import in_decimal, judge
from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator

NAMES = ["a", "b", "ab", "é"]
SCALARS = [None, True, False, 0, 1, 2, 3, 6, -4, 0.5, 1.5, 0.3, "", "a", "b", "ab", "é", "a\n", "1"]
PATTERNS = ["^a", "b$", "^[ab]*$", "^\\w+$", "\\d", "^(a?)*$", "^.$"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]


def random_value(generator, depth=2):
    roll = generator.random()
    if depth == 0 or roll < 0.4:
        return generator.choice(SCALARS)
    size = generator.randint(0, 3)
    if roll < 0.65:
        return [random_value(generator, depth - 1) for _ in range(size)]
    return {name: random_value(generator, depth - 1) for name in generator.sample(NAMES, size)}


def random_schema(generator, draft, depth, may_refer=True):
    def inner():
        return random_schema(generator, draft, depth - 1, may_refer)

    def several():
        return [inner() for _ in range(generator.randint(1, 3))]

    def some(choices):
        return generator.sample(choices, generator.randint(1, 2))

    makers = [
        lambda: {"type": generator.choice(TYPES)},
        lambda: {"type": some(TYPES)},
        lambda: {"enum": [*some(SCALARS), random_value(generator, 1)]},
        lambda: {generator.choice(["minimum", "maximum"]): generator.choice([0, 1.5, 3])},
        lambda: {"multipleOf": generator.choice([2, 3, 0.5])},
        lambda: {"multipleOf": 0.1, "minimum": -5, "maximum": 5},
        lambda: {"pattern": generator.choice(PATTERNS)},
        lambda: {
            generator.choice(["min", "max"])
            + generator.choice(["Length", "Items", "Properties"]): generator.randint(0, 2)
        },
        lambda: {"required": some(NAMES)},
        lambda: {"uniqueItems": True},
    ]
    if may_refer:
        makers.append(lambda: {"$ref": "#/definitions/shared"})
    if draft is Draft4Validator:
        makers.append(lambda: {"minimum": 1, "exclusiveMinimum": generator.random() < 0.5})
    if depth > 0:
        makers += 2 * [
            lambda: {generator.choice(["anyOf", "oneOf", "oneOf", "allOf"]): several()},
            lambda: {"not": inner()},
            lambda: {"properties": {name: inner() for name in some(NAMES)}},
        ]
        makers += [
            lambda: {"patternProperties": {pattern: inner() for pattern in some(PATTERNS)}},
            lambda: {"additionalProperties": generator.choice([False, inner()])},
            lambda: {"items": inner()},
            lambda: {"items": inner(), "uniqueItems": True},
        ]
    if depth > 0 and draft is not Draft4Validator:
        makers.append(lambda: {"if": inner(), "then": inner(), "else": inner()})
        makers.append(lambda: {"propertyNames": inner()})
    if depth > 0 and draft is Draft202012Validator:
        makers.append(lambda: {"prefixItems": several()})
        makers.append(lambda: {"dependentRequired": {name: some(NAMES) for name in some(NAMES)}})
        makers.append(lambda: {"dependentSchemas": {generator.choice(NAMES): inner()}})
    elif depth > 0:
        makers.append(lambda: {"items": several(), "additionalItems": inner()})
        makers.append(lambda: {"dependencies": {"a": some(NAMES), "b": inner()}})

    schema = {}
    for maker in generator.sample(makers, generator.randint(1, 3)):
        schema |= maker()
    return schema


def random_case(generator):
    draft = generator.choice([Draft4Validator, Draft7Validator, Draft202012Validator])
    schema = random_schema(generator, draft, 2)
    schema["$schema"] = draft.ID_OF(draft.META_SCHEMA)
    schema["definitions"] = {"shared": random_schema(generator, draft, 1, may_refer=False)}

    values = SCALARS + [random_value(generator) for _ in range(40)]
    values += [[value, value] for value in values[-8:]]
    texts = [json.dumps(value, ensure_ascii=False) for value in values]
    texts += ['{"b":1,"b":2}', '{"x":1,"\\u0078":1}', "[1,1.0]", '["a","\\u0061"]', "[0.5,0.50]"]
    return in_decimal(draft)(schema), texts


def test_nothing_invalid_is_accepted(sheaf):
    generator = random.Random(int(os.environ.get("SCHEMA_SEED", "1")))
    cases = [random_case(generator) for _ in range(int(os.environ.get("SCHEMA_COUNT", "200")))]
    requests = [(json.dumps(validator.schema), texts) for validator, texts in cases]

    valid_count = accepted_count = 0
    for (validator, texts), reply in zip(cases, judge(sheaf, "json_schema", requests), strict=True):
        for text, accepted in zip(texts, reply.get("accepted", [False] * len(texts)), strict=True):
            is_valid = validator.is_valid(json.loads(text))
            assert is_valid or not accepted, (json.dumps(validator.schema), text)
            valid_count += is_valid
            accepted_count += accepted

    # Refusing is safe too, so most of what is valid must be accepted.
    assert accepted_count > 0.7 * valid_count


def respelled(generator, value):
    """An equal value, with its keys in any order and perhaps a point in its whole numbers."""
    if isinstance(value, dict):
        names = generator.sample(list(value), len(value))
        return {name: respelled(generator, value[name]) for name in names}
    if isinstance(value, list):
        return [respelled(generator, item) for item in value]
    return float(value) if type(value) is int and generator.random() < 0.3 else value


def test_unique_items_differ_however_they_are_spelled(sheaf):
    generator = random.Random(int(os.environ.get("SCHEMA_SEED", "1")))
    requests = []
    for _ in range(int(os.environ.get("SCHEMA_COUNT", "200")) // 4):
        values = [random_value(generator) for _ in range(20)]
        branches = [random_schema(generator, Draft202012Validator, 1, False) for _ in range(2)]
        branches += [{"properties": dict.fromkeys(generator.sample(NAMES, 3), True)} for _ in "ab"]
        branches.append({"enum": [respelled(generator, value) for value in values[:8]]})

        pairs = [[value, respelled(generator, value)] for value in values]
        texts = [json.dumps(items, ensure_ascii=False) for p in pairs for items in (p[:1], p)]
        requests.append((json.dumps({"items": {"anyOf": branches}, "uniqueItems": True}), texts))

    verdicts = [reply.get("accepted", []) for reply in judge(sheaf, "json_schema", requests)]
    assert not any(any(accepted[1::2]) for accepted in verdicts)
    assert sum(sum(accepted[::2]) for accepted in verdicts) > 10 * len(requests)
