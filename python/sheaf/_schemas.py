"""The Pydantic models that stand for a job's schemas."""

import json
from typing import Any


class Schemas:
    """A job, each point of its sweep and each row may have another model.

    `default` reads the results of every schema that was not added.
    """

    def __init__(self, default: type | None = None) -> None:
        if default and not hasattr(default, "model_validate_json"):
            raise TypeError("json_schema: expected a Pydantic model")
        self._default = default
        self._schemas: dict[type, Any] = {}

    def add(self, model: Any) -> Any:
        """Returns the model's JSON Schema, as it will be read back."""
        if model not in self._schemas:
            self._schemas[model] = json.loads(json.dumps(model.model_json_schema()))
        return self._schemas[model]

    def copy(self) -> "Schemas":
        other = Schemas(self._default)
        other._schemas = dict(self._schemas)
        return other

    def model_for(self, schema: object) -> Any:
        """The latest model with the schema that a result's settings have, or else the default."""
        if self._schemas and isinstance(schema, str):
            schema = json.loads(schema)
        models = (model for model, own in reversed(self._schemas.items()) if own == schema)
        return next(models, self._default)
