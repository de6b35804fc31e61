"""Asks the arguments as one batch of Inspect's, and prints the answers by question."""

import json
import sys

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import BatchConfig

questions = sys.argv[1:]
(log,) = inspect_ai.eval(
    inspect_ai.Task(dataset=[Sample(input=question) for question in questions]),
    model="openai/small",
    batch=BatchConfig(size=len(questions), tick=1),
    temperature=0,
    max_tokens=200,
    display="none",
)
assert log.status == "success", log.error
print(json.dumps({sample.input: sample.output.completion for sample in log.samples}))
