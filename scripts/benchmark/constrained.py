"""Times a job on GPT-2 with a schema, beside one that generates as many tokens without."""

import argparse
import json
import re
import subprocess
import tempfile
import time
from pathlib import Path

from sample_schemas import ROOT, SCHEMAS

MODEL = "openai-community/gpt2"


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
    parser.add_argument("--items", type=int, default=200)
    parser.add_argument("--tokens", type=int, default=64, help="of each item of a job")
    parser.add_argument("--rounds", type=int, default=3, help="of each job")
    options = parser.parse_args()
    compare_jobs(options.items, options.tokens, options.rounds)


if __name__ == "__main__":
    main()
