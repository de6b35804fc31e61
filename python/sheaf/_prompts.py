"""Prompts, as files that the program reads.

Rows that are in memory go to a temporary file first. Through a pipe, an iterator that failed
halfway would look like one that had ended.
"""

import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, Any, Protocol

from ._encoding import is_instance, json_line, plain
from ._schemas import Schemas
from ._tables import arrow_batches, read_frame, write_parquet

HUB_PREFIX = "hf://"


class ArrowTable(Protocol):
    def __arrow_c_stream__(self) -> object: ...


Prompts = Iterable[Any] | ArrowTable | os.PathLike[str]


def file_names(prompts: Prompts) -> list[str] | None:
    """The files that `prompts` names, or None if it holds the rows itself."""
    if isinstance(prompts, str) and prompts.startswith(HUB_PREFIX):
        return [prompts]
    if isinstance(prompts, str | bytes):
        raise TypeError(
            "prompts is one string: write [text] for a prompt, or pathlib.Path(name) for a file"
        )

    paths: Sequence[Any] = prompts if isinstance(prompts, Sequence) else [prompts]
    if paths and all(isinstance(path, os.PathLike) for path in paths):
        return [os.fspath(path) for path in paths]
    return None


def write_rows(prompts: Any, file: IO[bytes], limit: int | None, schemas: Schemas) -> str:
    """Writes at least the first `limit` rows, and returns the name of their format."""
    if isinstance(prompts, Mapping):
        raise TypeError(
            "prompts is one dict: write [row] for a row, a DataFrame for columns, "
            'or data["train"] for a split'
        )
    if isinstance(prompts, set | frozenset):
        raise TypeError("prompts is a set, which has another order in each process; give a list")

    if is_instance(prompts, "pandas", "DataFrame"):
        prompts = read_frame(prompts.iloc[:limit])

    batches = arrow_batches(prompts)
    if batches is not None:
        write_parquet(batches, file, limit)
        return "parquet"

    for index, entry in enumerate(itertools.islice(prompts, limit)):
        try:
            file.write(json_line(_as_row(entry, schemas)))
        except TypeError as error:
            raise TypeError(f"prompts[{index}]: {error}") from None
    return "jsonl"


def _as_row(entry: object, schemas: Schemas) -> object:
    if isinstance(entry, os.PathLike):
        raise TypeError("paths go in a list of their own, with no prompts among them")

    value = plain(entry.decode() if isinstance(entry, bytes) else entry, schemas)
    if isinstance(value, dict):
        return value
    if not isinstance(value, list):
        return {"prompt": value}
    if value and all(isinstance(member, int) for member in value):
        return {"prompt_token_ids": value}
    return {"messages": value}
