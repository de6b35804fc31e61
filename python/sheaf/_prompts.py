"""Prompts, as files that the program reads.

Rows that are in memory go to a temporary file first. Through a pipe, an iterator that failed
halfway would look like one that had ended.
"""

import itertools
import numbers
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any, Protocol

from ._encoding import is_instance, json_line, plain
from ._schemas import Schemas

BATCH_ROWS = 2048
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
        frame = _with_index(prompts.iloc[:limit])
        table = _frame_as_arrow(frame)
        prompts = _frame_rows(frame) if table is None else table

    batches = _arrow_batches(prompts)
    if batches is not None:
        _write_parquet(batches, file, limit)
        return "parquet"

    for index, entry in enumerate(itertools.islice(prompts, limit)):
        try:
            file.write(json_line(_as_row(entry, schemas), allow_nan=True))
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
    if value and all(isinstance(member, numbers.Integral) for member in value):
        return {"prompt_token_ids": value}
    return {"messages": value}


def _with_index(frame: Any) -> Any:
    """Each level of the index that has a name becomes a column."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(level=levels) if levels else frame).rename(columns=str)
    if frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f'prompts has two columns called "{name}"')
    return frame


def _frame_rows(frame: Any) -> Iterator[dict[str, object]]:
    names = list(frame.columns)
    for values in frame.itertuples(index=False, name=None):
        yield dict(zip(names, values, strict=True))


def _frame_as_arrow(frame: Any) -> Any:
    """None if Arrow would change a value, as it gives each dict the keys of all the others."""
    try:
        import pyarrow
    except ImportError:
        return None

    def holds_dicts(kind: Any) -> bool:
        members = (kind.field(index).type for index in range(kind.num_fields))
        return pyarrow.types.is_struct(kind) or any(map(holds_dicts, members))

    try:
        table = pyarrow.Table.from_pandas(frame, preserve_index=False)
    except (pyarrow.ArrowException, UnicodeError, OverflowError, TypeError):
        return None
    return None if any(map(holds_dicts, table.schema.types)) else table


def _arrow_batches(prompts: Any) -> Any:
    """A RecordBatchReader, or None for what is no table."""
    # A data set's transform is applied only to rows that are read one by one.
    is_data_set = is_instance(prompts, "datasets", "Dataset") and prompts.format["type"] != "custom"
    is_table = hasattr(prompts, "__arrow_c_stream__") and hasattr(type(prompts), "schema")
    if not is_data_set and not is_table:
        return None

    import pyarrow

    if is_table:
        return pyarrow.RecordBatchReader.from_stream(prompts)
    tables = prompts.with_format("arrow").iter(BATCH_ROWS)
    batches = (batch for table in tables for batch in table.to_batches())
    return pyarrow.RecordBatchReader.from_batches(prompts.data.schema, batches)


def _write_parquet(batches: Any, file: IO[bytes], limit: int | None) -> None:
    import pyarrow.parquet

    count = 0
    with pyarrow.parquet.ParquetWriter(file, batches.schema) as writer:
        for batch in batches:
            if limit is not None:
                batch = batch.slice(0, limit - count)
            writer.write_batch(batch, row_group_size=BATCH_ROWS)
            count += batch.num_rows
            if count == limit:
                break
