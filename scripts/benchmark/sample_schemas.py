"""Small JSON Schemas, and seeded random documents that fit them."""

import itertools
import random
import re
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
WORDS = re.findall(r"[A-Za-z]+[,.]?", (ROOT / "README.md").read_text())
DISTINCT_WORDS = list(dict.fromkeys(WORDS))
WORD_PAIRS = list(itertools.permutations(DISTINCT_WORDS[:50], 2))

Schema = dict[str, Any]


def record(**properties: Schema) -> Schema:
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties} | closed


def list_of(items: Schema, most: int) -> Schema:
    return {"type": "array", "items": items, "maxItems": most}


def short_text(most: int) -> Schema:
    return {"type": "string", "maxLength": most}


TEXT: Schema = {"type": "string"}
NUMBER: Schema = {"type": "number"}
COUNT: Schema = {"type": "integer", "minimum": 0, "maximum": 120}
DATE: Schema = {"type": "string", "format": "date"}
NODE: Schema = {"$ref": "#/$defs/node"}
SCHEMAS: dict[str, Schema] = {
    "label": record(label={"enum": ["positive", "negative", "neutral"]}, score=NUMBER),
    "person": record(name=TEXT, age=COUNT, born=DATE, active={"type": "boolean"}, about=TEXT),
    "bounded text": record(title=short_text(40), summary=short_text(300)),
    "long text": record(essay=short_text(2000)),
    "least length": record(reason=TEXT | {"minLength": 50}),
    "invoice": record(to=TEXT, lines=list_of(record(item=short_text(30), price=NUMBER), 6)),
    "2,000 labels": record(label={"enum": [" ".join(pair) for pair in WORD_PAIRS[:2000]]}),
    "open object": record(**dict.fromkeys(DISTINCT_WORDS[:15], TEXT))
    | {"additionalProperties": TEXT},
    "tree": {"$defs": {"node": record(name=TEXT, children=list_of(NODE, 2))}} | NODE,
}


def document(schema: Schema, root: Schema, chance: random.Random, depth: int = 0) -> object:
    if "$ref" in schema:
        schema = root["$defs"]["node"]
    if "enum" in schema:
        return chance.choice(schema["enum"])

    match schema["type"]:
        case "object":
            fields = schema["properties"].items()
            if schema["additionalProperties"]:
                fields = [*fields, (chance.choice(DISTINCT_WORDS[15:]), TEXT)]
            return {name: document(field, root, chance, depth + 1) for name, field in fields}
        case "array":
            count = chance.randint(0, schema["maxItems"]) if depth < 8 else 0
            return [document(schema["items"], root, chance, depth + 1) for _ in range(count)]
        case "string" if "format" in schema:
            return f"{chance.randint(1900, 2030)}-0{chance.randint(1, 9)}-{chance.randint(10, 28)}"
        case "string":
            least, most = schema.get("minLength", 1), schema.get("maxLength", 60)
            return " ".join(chance.choices(WORDS, k=most))[: chance.randint(least, most)]
        case "integer":
            return chance.randint(schema["minimum"], schema["maximum"])
        case "number":
            return round(chance.uniform(1, 1000), 2)
    return chance.random() < 0.5
