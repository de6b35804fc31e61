"""Judges texts with tests/tools/constraint.c."""

import itertools
import json
import subprocess
from decimal import Decimal

from jsonschema import ValidationError, validators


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


def decimal_multiple(validator, divisor, instance, schema):
    if validator.is_type(instance, "number") and Decimal(repr(instance)) % Decimal(repr(divisor)):
        yield ValidationError("not a multiple")


def in_decimal(draft):
    """jsonschema divides in floating point, where 19.99 is no multiple of 0.01."""
    return validators.extend(draft, {"multipleOf": decimal_multiple})
