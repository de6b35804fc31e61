"""DataFrames, Arrow tables and data sets as Parquet, which keeps the types of their columns."""

from collections.abc import Iterator
from typing import IO, Any

from ._encoding import is_instance

BATCH_ROWS = 2048


def read_frame(frame: Any) -> Any:
    """An Arrow table or, where that cannot hold the same values, the rows as dicts.

    Each level of the index that has a name becomes a column.
    """
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(level=levels) if levels else frame).rename(columns=str)
    if frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f'prompts has two columns called "{name}"')

    # Arrow would hold a period as its ordinal, and an interval as its two ends.
    for name, dtype in frame.dtypes.items():
        values = getattr(dtype, "categories", frame[name])
        if values.dtype.name.startswith(("period", "interval")):
            frame[name] = frame[name].astype(object).map(str, na_action="ignore")

    table = _frame_as_arrow(frame)
    return _frame_rows(frame) if table is None else table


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


def arrow_batches(prompts: Any) -> Any:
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


def _storable(table: Any) -> Any:
    """Parquet would keep a duration as a bare count, and cannot take the categories of Polars."""
    import pyarrow

    for index, kind in enumerate(table.schema.types):
        is_of_views = pyarrow.types.is_dictionary(kind) and kind.value_type == pyarrow.string_view()
        if is_of_views or pyarrow.types.is_duration(kind):
            values = table.column(index).to_pylist()
            texts = [None if value is None else str(value) for value in values]
            column = pyarrow.array(texts, pyarrow.string())
            table = table.set_column(index, table.schema.names[index], column)
    return table


def write_parquet(batches: Any, file: IO[bytes], limit: int | None) -> None:
    import pyarrow.parquet

    count = 0
    schema = _storable(pyarrow.Table.from_batches([], batches.schema)).schema
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for batch in batches:
            if limit is not None:
                batch = batch.slice(0, limit - count)
            table = _storable(pyarrow.Table.from_batches([batch]))
            writer.write_table(table, row_group_size=BATCH_ROWS)

            count += batch.num_rows
            if count == limit:
                break
