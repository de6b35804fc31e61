"""Batch text generation: a thin layer over the `sheaf` program.

job = sheaf.run(model="openai-community/gpt2", prompts=["Once upon a time"], temperature=0)
print(job.results()[0].text)
"""

from ._client import Client, RemoteJob
from ._errors import FailedRowsWarning, SheafError, SheafWarning
from ._job import Job
from ._local import open, run
from ._records import Result, ResultError, Status

__all__ = [
    "Client",
    "FailedRowsWarning",
    "Job",
    "RemoteJob",
    "Result",
    "ResultError",
    "SheafError",
    "SheafWarning",
    "Status",
    "open",
    "run",
]
