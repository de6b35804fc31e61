"""Keyword arguments: what help() shows of them, and how they reach the program."""

import difflib
import inspect
import json
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from . import _process
from ._encoding import json_line, plain
from ._progress import Display
from ._prompts import Prompts, file_names, write_rows
from ._schemas import Schemas
from .options import JobOptions, RunOptions, SubmitOptions

Function = TypeVar("Function", bound=Callable[..., object])

# For these a string is the text itself, and the program reads a Path.
TEXT_OR_FILE = {
    "chat_template",
    "chat_template_kwargs",
    "grammar",
    "json_schema",
    "system",
    "template",
    "tools",
}


def takes(*groups: type) -> Callable[[Function], Function]:
    """Spells out a function's `**options` for help(), and for completion in a notebook."""

    def describe(function: Function) -> Function:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        names = {name: kind for group in groups for name, kind in group.__annotations__.items()}
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
            for name in names
            if name not in signature.parameters
        ]
        vars(function)["__signature__"] = signature.replace(parameters=own + added)
        function.__doc__ = "\n\n".join(inspect.getdoc(part) or "" for part in (function, *groups))
        return function

    return describe


def _is_for_plugin(name: str, options: Mapping[str, object]) -> bool:
    """Only the program knows a plug-in's settings, so it is left to refuse other names."""
    is_known = name in RunOptions.__annotations__ or name in SubmitOptions.__annotations__
    return options.get("plugin") is not None and not is_known


def check_names(options: Mapping[str, object], group: type) -> None:
    for name in options:
        if name not in group.__annotations__ and not _is_for_plugin(name, options):
            nearest = difflib.get_close_matches(name, group.__annotations__, n=1)
            hint = f'; did you mean "{nearest[0]}"?' if nearest else ""
            raise TypeError(f'unexpected keyword argument "{name}"{hint}')


def _grid(axes: Mapping[str, Any]) -> dict[str, Any]:
    """None is off. For a template's variable it stays null, since "off" is a text like any."""
    return {
        name: ["off" if value is None else value for value in values]
        if isinstance(values, list) and name in JobOptions.__annotations__
        else values
        for name, values in axes.items()
    }


def _swept_text(given: object, name: str | None = None) -> object:
    """A text of a sweep, or one that a dict names. A Path gives its contents and its stem."""
    if isinstance(given, os.PathLike):
        path = Path(given).expanduser()
        text = path.read_bytes().decode("utf-8-sig").replace("\r\n", "\n").removesuffix("\n")
        return {name or path.stem: text}
    return given if name is None or given is None else {name: given}


def _read_texts(given: Any) -> Any:
    """A sweep, or any part of one, without the Paths among its templates and system messages."""
    if not isinstance(given, Mapping):
        return given

    read = dict(given)
    for key, value in given.items():
        if key == "grid":
            read[key] = _read_texts(value)
        elif key == "points" and isinstance(value, Iterable):
            read[key] = [_read_texts(point) for point in value]
        elif key in ("system", "template") and isinstance(value, Mapping):
            read[key] = [_swept_text(text, name) for name, text in value.items()]
        elif key in ("system", "template"):
            is_list = isinstance(value, Iterable) and not isinstance(value, str)
            read[key] = [_swept_text(text) for text in value] if is_list else _swept_text(value)
    return read


def _sweep(given: object) -> object:
    """A dict of settings alone is the common grid."""
    if not isinstance(given, dict):
        raise TypeError('expected a dict, such as {"top_p": [0.9, 0.95]}')

    sweep = given if given.keys() & {"grid", "points"} else {"grid": given}
    for level in [sweep, *sweep.get("points", [])]:
        if isinstance(level, dict) and isinstance(level.get("grid"), dict):
            level["grid"] = _grid(level["grid"])
    return sweep


def _split(options: Mapping[str, object], schemas: Schemas) -> tuple[dict[str, Any], list[str]]:
    """The job's values, and the flags for all else."""
    values: dict[str, Any] = {}
    flags: dict[str, object] = {}
    for name, given in options.items():
        try:
            value = plain(_read_texts(given) if name == "sweep" else given, schemas)
            json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
            value = _sweep(value) if name == "sweep" and value is not None else value
        except (TypeError, ValueError) as error:
            raise TypeError(f"{name}: {error}") from error

        if name in TEXT_OR_FILE and isinstance(given, os.PathLike):
            flags[name] = f"@{Path(given).expanduser().absolute()}"
        elif name not in JobOptions.__annotations__ and not _is_for_plugin(name, options):
            flags[name] = value
        elif value is not None:
            values[name] = value
    return values, _process.flags(flags)


def send_job(
    words: list[str],
    prompts: Prompts | None,
    options: Mapping[str, object],
    schemas: Schemas,
    display: Display,
) -> bytes:
    """Calls a command that takes a job, and returns its output. `schemas` gains its models."""
    values, flags = _split(options, schemas)

    with tempfile.TemporaryFile() as rows_file, tempfile.TemporaryFile() as values_file:
        names = None if prompts is None else file_names(prompts)
        if names:
            values["prompts"] = names
        elif prompts is not None:
            for name in ("prompts_format", "encoding"):
                if name in values:
                    raise TypeError(f"{name} has no effect unless prompts is a file")

            # The program refuses a bad limit.
            limit = values.get("limit")
            limit = limit if isinstance(limit, int) and limit > 0 else None
            values["prompts"] = "-"
            values["prompts_format"] = write_rows(prompts, rows_file, limit, schemas)

        values_file.write(json_line(values))
        values_file.seek(0)
        rows_file.seek(0)
        return _process.call(
            words + flags,
            display=display,
            rows=rows_file,
            values=values_file,
            accepts_failed_rows=True,
        )
