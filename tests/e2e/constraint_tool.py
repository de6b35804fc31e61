"""Judges texts with tests/tools/constraint.c."""

import itertools
import json
import subprocess


def judge(sheaf, kind, cases):
    """For each (constraint, texts), {"accepted": [a bool for each text]} or {"error": message}."""
    lines = [json.dumps({kind: source, "texts": list(texts)}) + "\n" for source, texts in cases]
    done = subprocess.run(
        [sheaf.path.parent / "tests" / "constraint"],
        input="".join(lines),
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def texts_over(alphabet, longest):
    lengths = range(longest + 1)
    return ["".join(text) for n in lengths for text in itertools.product(alphabet, repeat=n)]
