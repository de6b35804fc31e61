"""Jobs on a daemon."""

from __future__ import annotations

import json
import math
import os
from typing import TYPE_CHECKING, Any

from . import _process
from ._arguments import check_names, send_job, takes
from ._errors import SheafError
from ._folder import Folder
from ._job import Job
from ._progress import choose_display
from ._prompts import Prompts
from ._records import Result, Status, read_status
from ._schemas import Schemas
from .options import ClientOptions, JobOptions, SubmitOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Client:
    """A daemon of `sheaf serve`. Each call connects anew, so there is nothing to close."""

    @takes(ClientOptions)
    def __init__(self, endpoint: str | None = None, **options: Unpack[ClientOptions]) -> None:
        """`endpoint` is HOST:PORT or ipc://PATH (default: $SHEAF_CONNECT)."""
        check_names(options, ClientOptions)
        endpoint = endpoint or os.environ.get("SHEAF_CONNECT")
        if not endpoint:
            raise TypeError("Client needs the daemon's endpoint, or $SHEAF_CONNECT")

        self.endpoint = endpoint
        self._flags = _process.flags({"connect": endpoint, **options})

    def __repr__(self) -> str:
        return f"sheaf.Client({self.endpoint!r})"

    @takes(JobOptions, SubmitOptions)
    def submit(
        self,
        *,
        prompts: Prompts | None = None,
        progress: bool = True,
        **options: Unpack[SubmitOptions],
    ) -> RemoteJob:
        """Hands a job over, and returns once the daemon has it. The same job gets the same id.

        `prompts` and `progress` are as for `sheaf.run`.
        """
        return self._submit(prompts, progress, options, Schemas())

    def job(self, id: str, *, json_schema: type | None = None) -> RemoteJob:
        """A job by its id, or the start of that. `json_schema` is as for `sheaf.open`."""
        return RemoteJob(self, self._status(id).details["id"], Schemas(json_schema))

    def status(self) -> dict[str, Any]:
        """The daemon's `jobs` and `workers`, as `sheaf status --json` gives them."""
        status: dict[str, Any] = json.loads(_process.call(["status", "--json", *self._flags]))
        return status

    def _status(self, id: str) -> Status:
        return read_status(_process.call(["status", "--json", *self._flags, "--", id]))

    def _submit(
        self, prompts: Prompts | None, progress: bool, options: SubmitOptions, schemas: Schemas
    ) -> RemoteJob:
        check_names(options, SubmitOptions)

        # The program would look for the rows on standard input again.
        updated = options.get("update")
        if updated and prompts is None and options.get("prompt") is None:
            job = self._status(updated).details["header"]["job"]
            if job.get("prompts") == "-":
                raise TypeError("that job's prompts were not a file, so give them again")

        words = ["submit", *self._flags]
        output = send_job(words, prompts, options, schemas, choose_display(progress))
        return RemoteJob(self, output.decode().strip(), schemas)


class RemoteJob:
    """A job on a daemon. It goes on when this program is interrupted or ends."""

    def __init__(self, client: Client, id: str, schemas: Schemas) -> None:
        self.client = client
        self.id = id
        self._schemas = schemas

    def __repr__(self) -> str:
        return f"<sheaf.RemoteJob {self.id} on {self.client.endpoint}>"

    def status(self) -> Status:
        return self.client._status(self.id)

    def wait(self, *, timeout: float | None = None, progress: bool = True) -> Status:
        """Returns once the job is complete.

        Raises SheafError if it fails or is cancelled, and TimeoutError after `timeout` seconds.
        """
        words = self._words("wait", timeout=None if timeout is None else math.ceil(timeout))
        try:
            _process.call(words, display=choose_display(progress), accepts_failed_rows=True)
        except SheafError as error:
            if error.exit_status == _process.STATUS_TIMED_OUT:
                raise TimeoutError(str(error)) from None
            raise
        return self.status()

    def fetch(self, out: str | os.PathLike[str] | None = None, *, update: bool = False) -> Job:
        """Copies the results so far to a job folder, which is temporary without `out`.

        With `update`, it replaces another job in that folder.
        """
        job = Job(Folder(out), self._schemas)
        _process.call(self._words("fetch", out=job.path, update=update), accepts_failed_rows=True)
        job._warn_of_failures()
        return job

    def results(self, *, timeout: float | None = None, progress: bool = True) -> list[Result]:
        """Waits for the job's end, and fetches it."""
        self.wait(timeout=timeout, progress=progress)
        return self.fetch().results()

    @takes(JobOptions, SubmitOptions)
    def update(
        self,
        *,
        prompts: Prompts | None = None,
        progress: bool = True,
        **options: Unpack[SubmitOptions],
    ) -> RemoteJob:
        """Submits an edit of this job, and returns the new job. Only what changed is computed."""
        options.setdefault("update", self.id)
        return self.client._submit(prompts, progress, options, self._schemas.copy())

    def cancel(self) -> None:
        """Stops the job, and keeps its results so far."""
        _process.call(self._words("cancel"))

    def resume(self, *, priority: int | None = None, retry_failed: bool = False) -> None:
        """Continues a cancelled or failed job, or changes its priority."""
        _process.call(self._words("resume", priority=priority, retry_failed=retry_failed))

    def remove(self) -> None:
        """Deletes the job and its results from the daemon."""
        _process.call(self._words("remove"))

    def _words(self, command: str, **options: object) -> list[str]:
        return [command, self.id, *self.client._flags, *_process.flags(options)]
