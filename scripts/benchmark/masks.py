"""Times token masks beside llguidance's.

Both engines follow the same tokens. A time is that of one mask and the step after it. In a cold
workload every document has a newly compiled constraint; in a shared one, all have the same.
"""

import argparse
import array
import base64
import contextlib
import json
import math
import random
import statistics
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from llguidance import LLMatcher, LLTokenizer
from sample_schemas import DISTINCT_WORDS, ROOT, SCHEMAS, WORDS, document

# How Qwen cuts text into words.
SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
FOREIGN_WORDS = ["größer", "été", "слово", "λόγος", "كلمة", "日本語", "文字", "한국어"]

# Each has what stands between its words, and its greatest length.
PATTERNS = {
    r"\p{L}{1,200}": ("", 200),
    r"\p{L}+( \p{L}+)*": (" ", 200),
    r"[\p{L}\p{N} ]{1,60}": (" ", 60),
}
WANDER_TOKENS = 400
WANDER_TRIES = 4


@dataclass
class Case:
    kind: str  # schema or regex
    text: str
    walks: list[list[int]]


@dataclass
class Times:
    compile_ns: list[int] = field(default_factory=list)
    mask_ns: list[int] = field(default_factory=list)

    def figures(self) -> list[float]:
        """In microseconds: a mask's mean, median and 99th percentile, and the mean to compile."""
        ordered = sorted(self.mask_ns)
        ranked = [ordered[len(ordered) * percent // 100] for percent in (50, 99)]
        means = statistics.fmean(ordered), statistics.fmean(self.compile_ns)
        return [figure / 1000 for figure in (means[0], *ranked, means[1])]


class Sheaf:
    def __init__(self, tokens: list[bytes]) -> None:
        program = ROOT / "build/tests/mask_times"
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([program], stdin=pipe, stdout=pipe, text=True)
        self.send([*map(list, tokens), []])

    def send(self, value: object) -> None:
        print(json.dumps(value), file=self.process.stdin, flush=True)

    def wander(self, schema: str, wishes: list[list[int]]) -> list[list[int]]:
        """For each list of tokens, the nearest that the schema allows."""
        self.send({"schema": schema, "walks": wishes, "wanders": True})
        assert self.process.stdout
        reply = json.loads(self.process.stdout.readline())
        return reply["walks"] if reply else []

    def time(self, case: Case, times: Times) -> list[list[int]]:
        """Returns as much of each walk as Sheaf allows."""
        self.send({case.kind: case.text, "walks": case.walks})
        assert self.process.stdout
        reply = json.loads(self.process.stdout.readline())
        if reply is None:
            return []

        times.compile_ns.append(reply["compile"])
        for steps in reply["walks"]:
            times.mask_ns += steps
        return [walk[: len(steps)] for walk, steps in zip(case.walks, reply["walks"], strict=True)]


class Peer:
    def __init__(self, tokens: list[bytes]) -> None:
        self.eos = len(tokens)
        self.tokenizer = LLTokenizer.from_tiktoken(
            encoder={token: number for number, token in enumerate(tokens)},
            special_tokens={"<|endoftext|>": self.eos},
            pattern=SPLIT,
            eos_token=self.eos,
        )
        self.mask = array.array("I", [0] * math.ceil(self.tokenizer.vocab_size / 32))
        self.mask_place = self.mask.buffer_info()[0], len(self.mask) * self.mask.itemsize

    def walk_of(self, text: str) -> list[int]:
        return [*self.tokenizer.tokenize_str(text), self.eos]

    def time(self, case: Case, times: Times) -> None:
        is_schema = case.kind == "schema"
        translate = (
            LLMatcher.grammar_from_json_schema if is_schema else LLMatcher.grammar_from_regex
        )
        start = time.perf_counter_ns()
        matcher = LLMatcher(self.tokenizer, translate(case.text), log_level=0)
        times.compile_ns.append(time.perf_counter_ns() - start)

        address, size = self.mask_place
        for walk in case.walks:
            matcher.reset()
            for token in walk:
                start = time.perf_counter_ns()
                matcher.unsafe_compute_mask_ptr(address, size)
                is_taken = matcher.consume_token(token)
                times.mask_ns.append(time.perf_counter_ns() - start)
                if not is_taken:
                    raise SystemExit(matcher.get_error())

    def allowed_start(self, schema: str, walk: list[int]) -> list[int]:
        grammar = LLMatcher.grammar_from_json_schema(schema)
        matcher = LLMatcher(self.tokenizer, grammar, log_level=0)
        for count, token in enumerate(walk):
            matcher.unsafe_compute_mask_ptr(*self.mask_place)
            if not self.mask[token // 32] >> token % 32 & 1 or not matcher.consume_token(token):
                return walk[:count]
        return walk


def written_cases(peer: Peer, items: int) -> Iterator[tuple[str, Case]]:
    chance = random.Random(0)
    for name, schema in SCHEMAS.items():
        texts = [json.dumps(document(schema, schema, chance)) for _ in range(items)]
        yield name, Case("schema", json.dumps(schema), [peer.walk_of(text) for text in texts])

    words = [word for word in WORDS if word.isalpha()][:40] + FOREIGN_WORDS
    for pattern, (gap, most) in PATTERNS.items():
        texts = [
            gap.join(chance.choices(words, k=most))[: chance.randint(1, most)] for _ in range(items)
        ]
        yield f"`{pattern}`", Case("regex", pattern, [peer.walk_of(text.strip()) for text in texts])


def random_document(sheaf: Sheaf, peer: Peer, schema: str) -> list[int]:
    """The longest of a few, spelled as the tokenizer spells it, and as far as both allow it."""
    chance = random.Random(0)

    def wish() -> int:
        if chance.random() < 0.3:
            return chance.randrange(500)
        return peer.walk_of(chance.choices([" " + chance.choice(WORDS), '"', ","], [6, 1, 2])[0])[0]

    wishes = [[wish() for _ in range(WANDER_TOKENS)] for _ in range(WANDER_TRIES)]
    walks: list[list[int]] = [[]]
    for taken in sheaf.wander(schema, wishes):
        text = peer.tokenizer.decode_str(taken)
        with contextlib.suppress(ValueError):
            text = json.dumps(json.loads(text), ensure_ascii=False)
        walks += sheaf.time(Case("schema", schema, [peer.walk_of(text)]), Times())
    return peer.allowed_start(schema, max(walks, key=len))


def real_cases(sheaf: Sheaf, peer: Peer, folder: Path) -> list[Case]:
    """The schemas that both compile, each with a document."""
    texts = [json.dumps(json.loads(path.read_bytes())) for path in sorted(folder.glob("*.json"))]
    cases = [Case("schema", text, [random_document(sheaf, peer, text)]) for text in texts]
    return [case for case in cases if case.walks[0]]


def compare(sheaf: Sheaf, peer: Peer, name: str, cases: list[Case]) -> None:
    ours, theirs = Times(), Times()
    for case in cases:
        if sheaf.time(case, ours) != case.walks:
            raise SystemExit(f"{name}: Sheaf refuses a document")
        peer.time(case, theirs)

    pairs = zip(ours.figures(), theirs.figures(), strict=True)
    cells = [" / ".join(f"{figure:,.{int(figure < 10)}f}" for figure in pair) for pair in pairs]
    print(f"| {name} | {len(ours.mask_ns):,} | {' | '.join(cells)} |", flush=True)


def time_unique_items(sheaf: Sheaf, peer: Peer, items: int) -> None:
    """Sheaf alone, since llguidance refuses uniqueItems."""
    chance = random.Random(0)
    choices: dict[str, list[object]] = {"string": [*DISTINCT_WORDS], "integer": [*range(3000)]}
    for kind, values in choices.items():
        schema = {"type": "array", "items": {"type": kind}, "uniqueItems": True}
        walks = [peer.walk_of(json.dumps(chance.sample(values, 5))) for _ in range(items)]
        times = Times()
        if sheaf.time(Case("schema", json.dumps(schema), walks), times) != walks:
            raise SystemExit(f"unique {kind}s: Sheaf refuses a document")
        cells = " | ".join(f"{figure:,.0f}" for figure in times.figures())
        print(f"| five unique {kind}s, shared | {len(times.mask_ns):,} | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vocabulary", type=Path, help="a .tiktoken file, such as qwen.tiktoken")
    parser.add_argument("--schemas", type=Path, help="a folder of more schemas, as .json files")
    parser.add_argument("--items", type=int, default=200, help="of a shared workload")
    parser.add_argument("--cold-items", type=int, default=10)
    options = parser.parse_args()

    lines = options.vocabulary.read_text().splitlines()
    tokens = [base64.b64decode(line.split()[0]) for line in lines]
    sheaf, peer = Sheaf(tokens), Peer(tokens)

    print("| Sheaf / llguidance, µs | masks | mean | median | 99th percentile | compiling |")
    print("|---|---|---|---|---|---|")
    for name, case in written_cases(peer, options.items):
        compare(sheaf, peer, f"{name}, shared", [case])
        cold = [Case(case.kind, case.text, [walk]) for walk in case.walks[: options.cold_items]]
        compare(sheaf, peer, f"{name}, cold", cold)
    time_unique_items(sheaf, peer, options.items)
    if options.schemas:
        cases = real_cases(sheaf, peer, options.schemas)
        compare(sheaf, peer, f"{len(cases)} real schemas, cold", cases)
    sheaf.process.communicate()


if __name__ == "__main__":
    main()
