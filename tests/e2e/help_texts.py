"""The commands and flags that the binary says it has."""

import re


def read_helps(sheaf):
    """Each command's help, by its name."""
    listing = sheaf("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    names = [line.split()[0] for line in listing.splitlines()]
    assert {"run", "export", "serve", "worker"} < set(names)
    return {name: sheaf(name, "--help").stdout for name in names}


def listed_flags(help_text):
    return set(re.findall(r"^  (--[a-z-]+)", help_text, re.MULTILINE))


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))
