"""Jobs on this machine."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ._arguments import check_names, send_job, takes
from ._folder import Folder
from ._job import Job
from ._progress import choose_display
from ._prompts import Prompts
from ._schemas import Schemas
from .options import JobOptions, RunOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack


@takes(JobOptions, RunOptions)
def run(
    *,
    prompts: Prompts | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **options: Unpack[RunOptions],
) -> Job:
    """Runs a job to its end, or resumes the one in `out`.

    Raises SheafError if the job is refused or fails. A row that fails has an `error` in its result,
    and draws a FailedRowsWarning. After Ctrl-C, the KeyboardInterrupt's `job` has what was stored.

    prompts: strings, dicts, conversations or lists of token ids, from any iterable; a DataFrame,
        an Arrow table or a Dataset; a Path, a list of them, or "hf://datasets/OWNER/NAME/PATH".
    out: the job folder. Without it, the results last as long as the Job object does.
    progress: show notes and progress, in the terminal or the notebook.
    """
    check_names(options, RunOptions)
    if out is None and (options.get("update") or options.get("retry_failed")):
        raise TypeError("update and retry_failed need out, the folder of the job")

    schemas = Schemas()
    job = Job(Folder(out), schemas)
    try:
        send_job(["run", f"--out={job.path}"], prompts, options, schemas, choose_display(progress))
    except KeyboardInterrupt as interrupt:
        vars(interrupt)["job"] = job
        raise

    job._warn_of_failures()
    return job


def open(path: str | os.PathLike[str], *, json_schema: type | None = None) -> Job:
    """Reads a job folder, whose job may be running or unfinished.

    json_schema: the Pydantic model that the job was run with, for `parsed` to be its instances.
    """
    job = Job(Folder(path), Schemas(json_schema))
    job.status()
    return job
