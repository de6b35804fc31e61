"""Batch text generation with Sheaf."""

import json
import subprocess
import tempfile
from types import SimpleNamespace

from . import _binary


class Job:
    def __init__(self) -> None:
        self.folder = tempfile.TemporaryDirectory(prefix="sheaf-")

    def results(self) -> list[SimpleNamespace]:
        lines = subprocess.check_output([_binary.find(), "export", self.folder.name]).splitlines()
        return [SimpleNamespace(**json.loads(line)) for line in lines]


def run(model: str, prompts: list[str], **settings: float) -> Job:
    job = Job()
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    rows = "".join(json.dumps({"prompt": prompt}) + "\n" for prompt in prompts)
    words = ["run", "--model", model, "--prompts", "-", "--out", job.folder.name, *flags]
    subprocess.run([_binary.find(), *words], input=rows.encode(), check=True)
    return job
