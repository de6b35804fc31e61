"""Finds the `sheaf` program."""

import os
from pathlib import Path


def find() -> str:
    """`$SHEAF`, or else the program that was installed with this package."""
    named = os.environ.get("SHEAF")
    if named:
        return named

    installed = Path(__file__).with_name("bin") / "sheaf"
    if not installed.exists():
        raise FileNotFoundError("the sheaf program is not installed; set SHEAF to its path")
    return str(installed)
