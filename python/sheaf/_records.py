"""A result and a job's status, as the program prints them. docs/results.md explains each field."""

import dataclasses
import json
from dataclasses import dataclass, field
from typing import Any

from ._schemas import Schemas


@dataclass(frozen=True)
class ResultError:
    code: str
    message: str


@dataclass(frozen=True, repr=False)
class Result:
    """One sample of one row. A field that the job does not record is None."""

    id: str
    index: int
    point: str
    sample: int
    prompt: str | None
    meta: dict[str, Any]
    """The row's other fields."""
    settings: dict[str, Any]

    text: str
    token_ids: list[int]
    finish_reason: str
    logprob: float | None
    prompt_tokens: int
    completion_tokens: int
    truncated_tokens: int
    error: ResultError | None

    parsed: Any = None
    """With json_schema, the text as a value; an instance, if the schema was a Pydantic model."""
    model: str | None = None
    """This and `system` are set in a sweep over models or prompts."""
    system: str | None = None
    prompt_token_ids: list[int] | None = None
    messages: list[dict[str, Any]] | None = None
    negative_prompt: str | None = None
    continuation: str | list[int] | None = None
    reasoning: str | None = None
    reasoning_tokens: int | None = None
    tool_calls: list[dict[str, Any]] | None = None
    token_logprobs: list[float] | None = None
    top_logprobs: list[list[dict[str, Any]]] | None = None
    prompt_logprobs: list[float | None] | None = None
    prompt_top_logprobs: list[list[dict[str, Any]]] | None = None
    score: float | None = None
    choice_probs: dict[str, float] | None = None

    def __repr__(self) -> str:
        ending = f"error={self.error}" if self.error else f"finish_reason={self.finish_reason!r}"
        return f"Result(id={self.id!r}, text={self.text!r}, {ending})"


RESULT_FIELDS = {each.name for each in dataclasses.fields(Result)}


def read_result(line: bytes, schemas: Schemas) -> Result:
    record = {name: value for name, value in json.loads(line).items() if name in RESULT_FIELDS}
    if record["error"]:
        record["error"] = ResultError(record["error"]["code"], record["error"]["message"])

    is_answer = not record["error"] and not record.get("tool_calls") and "parsed" in record
    model = schemas.model_for(record["settings"].get("json_schema")) if is_answer else None
    if model:
        try:
            record["parsed"] = model.model_validate_json(record["text"])
        except ValueError as error:
            # A model's own validators are no part of its schema.
            record.update(parsed=None, error=ResultError("invalid", str(error)))
    return Result(**record)


@dataclass(frozen=True)
class Status:
    state: str
    total: int
    done: int
    failed: int
    cut: int
    prompt_tokens: int
    completion_tokens: int
    digest: str
    """Jobs with equal digests have equal results."""
    details: dict[str, Any] = field(repr=False)
    """All that `sheaf status --json` prints."""


def read_status(output: bytes) -> Status:
    details = json.loads(output)
    counts = ("total", "done", "failed", "cut", "prompt_tokens", "completion_tokens")
    return Status(
        state=details["state"],
        digest=details.get("digest", ""),
        details=details,
        **{name: details.get(name, 0) for name in counts},
    )
