"""Judges texts with tests/tools/constraint.c."""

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
