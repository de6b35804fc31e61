"""What JSON Schema constraints cost on GPT-2.

`masks` times token masks beside llguidance's. Both engines follow the same tokens, those of seeded
random documents, and start with empty caches. Times are CPU time for a mask and the step after it.
`constrained` times a job with a schema beside one that generates as many tokens without.
"""

import argparse
import array
import json
import math
import random
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import llguidance
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

ROOT = Path(__file__).resolve().parents[2]
MODEL = "openai-community/gpt2"
EOS = 50256
WORDS = re.findall(r"[A-Za-z]+[,.]?", (ROOT / "README.md").read_text())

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
    "invoice": record(to=TEXT, lines=list_of(record(item=short_text(30), price=NUMBER), 6)),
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
            return {name: document(field, root, chance, depth + 1) for name, field in fields}
        case "array":
            count = chance.randint(0, schema["maxItems"]) if depth < 8 else 0
            return [document(schema["items"], root, chance, depth + 1) for _ in range(count)]
        case "string" if "format" in schema:
            return f"{chance.randint(1900, 2030)}-0{chance.randint(1, 9)}-{chance.randint(10, 28)}"
        case "string":
            most = schema.get("maxLength", 60)
            return " ".join(chance.choices(WORDS, k=most))[: chance.randint(1, most)]
        case "integer":
            return chance.randint(schema["minimum"], schema["maximum"])
        case "number":
            return round(chance.uniform(1, 1000), 2)
    return chance.random() < 0.5


def time_sheaf(vocabulary: list[list[int]], schema: Schema, walks: list[list[int]]) -> float:
    request = json.dumps(vocabulary) + json.dumps({"schema": json.dumps(schema), "walks": walks})
    program = ROOT / "build/tests/mask_times"
    return float(subprocess.check_output([program], input=request, text=True).split()[1])


def time_peer(tokenizer: llguidance.LLTokenizer, schema: Schema, walks: list[list[int]]) -> float:
    grammar = llguidance.LLMatcher.grammar_from_json_schema(schema)
    matcher = llguidance.LLMatcher(tokenizer, grammar)
    mask = array.array("I", [0] * math.ceil(tokenizer.vocab_size / 32))
    address, words = mask.buffer_info()

    start = time.thread_time()
    for walk in walks:
        matcher.reset()
        for token in walk:
            matcher.unsafe_compute_mask_ptr(address, words * mask.itemsize)
            if not matcher.consume_token(token):
                raise SystemExit(matcher.get_error())
    return time.thread_time() - start


def compare_masks(items: int) -> None:
    path = hf_hub_download(MODEL, "tokenizer.json")
    tokenizer = Tokenizer.from_file(path)
    peer = llguidance.LLTokenizer(Path(path).read_text(), eos_token=EOS)
    vocabulary = [list(peer.decode_bytes([token])) for token in range(EOS + 1)]

    print("| schema | masks | Sheaf, µs | llguidance, µs |\n|---|---|---|---|")
    for name, schema in SCHEMAS.items():
        chance = random.Random(0)
        texts = [json.dumps(document(schema, schema, chance)) for _ in range(items)]
        walks = [[*tokenizer.encode(text).ids, EOS] for text in texts]
        masks = sum(map(len, walks))
        ours = time_sheaf(vocabulary, schema, walks) / masks * 1e6
        theirs = time_peer(peer, schema, walks) / masks * 1e6
        print(f"| {name} | {masks:,} | {ours:.1f} | {theirs:.1f} |", flush=True)


def time_job(items: int, tokens: int, flags: list[str]) -> float:
    """Seconds for a whole run, in which every item must reach `tokens`."""
    sheaf = ROOT / "build/sheaf"
    with tempfile.TemporaryDirectory() as folder:
        prompts, out = Path(folder, "prompts.txt"), Path(folder, "job")
        prompts.write_text("".join(f"Record {number}:\n" for number in range(items)))
        command = [str(sheaf), "run", "--model", MODEL, "--prompts", str(prompts)]
        command += ["--out", str(out), "--max-tokens", str(tokens), *flags]

        start = time.monotonic()
        subprocess.run(command, check=True, capture_output=True)
        seconds = time.monotonic() - start

        results = subprocess.check_output([sheaf, "export", out], text=True)
        if len(re.findall(r'"finish_reason": ?"length"', results)) != items:
            raise SystemExit("some items stopped early, so the jobs cannot be compared")
    return seconds


def compare_jobs(items: int, tokens: int, rounds: int) -> None:
    # The array is too long to close, so that both jobs generate the same number of tokens.
    schema = {"type": "array", "items": SCHEMAS["person"], "minItems": tokens}
    free, constrained = [], []
    for _ in range(rounds):
        free.append(time_job(items, tokens, ["--min-tokens", str(tokens)]))
        constrained.append(time_job(items, tokens, ["--json-schema", json.dumps(schema)]))

    print(f"| best of {rounds} | tokens/s |\n|---|---|")
    print(f"| unconstrained | {items * tokens / min(free):.0f} |")
    print(f"| constrained | {items * tokens / min(constrained):.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["masks", "constrained"])
    parser.add_argument("--items", type=int, default=200)
    parser.add_argument("--tokens", type=int, default=64, help="of each item of a job")
    parser.add_argument("--rounds", type=int, default=3, help="of each job")
    options = parser.parse_args()

    if options.part == "masks":
        compare_masks(options.items)
    else:
        compare_jobs(options.items, options.tokens, options.rounds)


if __name__ == "__main__":
    main()
