"""Python's values as JSON. A package that made a value is loaded already, so none is imported."""

import dataclasses
import datetime
import decimal
import enum
import json
import os
import sys
import uuid
from collections.abc import Iterable, Mapping
from typing import Any

from ._schemas import Schemas


def is_instance(value: object, module: str, name: str) -> bool:
    """isinstance, for a class of a package that need not be installed."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _is_missing(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return value is None or (pandas is not None and (value is pandas.NA or value is pandas.NaT))


def _from_numpy(value: Any) -> object:
    if value.dtype.kind == "f":
        return float(str(value))  # 0.7, and not 0.699999988
    if value.dtype.kind in "mM":
        return value.astype(f"{value.dtype.kind}8[us]").item()  # nanoseconds would be an int
    return value.item()


def plain(value: Any, schemas: Schemas) -> Any:
    """The value in JSON's types. A Pydantic model's class becomes its schema."""
    if type(value) in (str, int, float, bool):
        return value
    if _is_missing(value):
        return None
    if isinstance(value, Mapping):
        return {plain(key, schemas): plain(member, schemas) for key, member in value.items()}

    if isinstance(value, enum.Enum):
        return plain(value.value, schemas)
    if is_instance(value, "numpy", "generic") and not isinstance(value, str):
        return plain(_from_numpy(value), schemas)
    if is_instance(value, "pyarrow", "Scalar"):
        return plain(value.as_py(), schemas)
    if isinstance(value, str | int | float):
        return value

    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if is_instance(value, "pandas", "Period") or is_instance(value, "pandas", "Interval"):
        return str(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(
        value, datetime.date | datetime.time | datetime.timedelta | decimal.Decimal | uuid.UUID
    ):
        return str(value)

    if hasattr(value, "model_json_schema"):
        return schemas.add(value) if isinstance(value, type) else value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return plain(dataclasses.asdict(value), schemas)
    if hasattr(value, "tolist") and not is_instance(value, "numpy", "ndarray"):
        return plain(value.tolist(), schemas)

    if isinstance(value, set | frozenset):
        raise TypeError("a set has another order in each process; give a list")
    if isinstance(value, Iterable):
        return [plain(member, schemas) for member in value]
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")


def json_line(value: object) -> bytes:
    """NaN stays, and half of a surrogate pair becomes its escape, for the program to judge."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace") + b"\n"
