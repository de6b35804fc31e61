"""Finds the `sheaf` program."""

import importlib.metadata
import os

DISTRIBUTION = "sheaf-llm"


def find() -> str:
    """`$SHEAF`, or else the program that was installed with this package."""
    named = os.environ.get("SHEAF")
    if named:
        return named

    for file in importlib.metadata.files(DISTRIBUTION) or []:
        if file.parts[-2:] == ("bin", "sheaf"):
            return os.path.normpath(str(file.locate()))
    raise FileNotFoundError("the sheaf program is not installed; set SHEAF to its path")
