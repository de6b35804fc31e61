"""A job folder, and the ways to read it."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _process
from ._errors import FailedRowsWarning, warn
from ._folder import Folder
from ._records import Result, Status, read_result, read_status
from ._schemas import Schemas

if TYPE_CHECKING:
    import pandas


class Job:
    """The results in a folder. `sheaf.run`, `sheaf.open` and `RemoteJob.fetch` give one.

    Reading an unfinished job raises SheafError, unless `partial` accepts the results so far.
    """

    def __init__(self, folder: Folder, schemas: Schemas) -> None:
        self._folder = folder
        self._schemas = schemas

    def __repr__(self) -> str:
        return f"<sheaf.Job in {self.path}>"

    @property
    def path(self) -> Path:
        """The job folder. A temporary one is removed with this object."""
        return self._folder.path

    @property
    def digest(self) -> str:
        """A hash of the results, which does not depend on how they were computed."""
        return self.status().digest

    def status(self) -> Status:
        return read_status(_process.call(["status", str(self.path), "--json"]))

    def results(self, *, partial: bool = False, failed: bool = False) -> list[Result]:
        """The results by row, then point, then sample; with `failed`, those with an error."""
        return list(self.iter_results(partial=partial, failed=failed))

    def __iter__(self) -> Iterator[Result]:
        return self.iter_results()

    def iter_results(
        self, *, partial: bool = False, failed: bool = False
    ) -> Generator[Result, None, None]:
        """Like `results`, but holds one at a time."""
        has_warned = False
        with contextlib.closing(self._lines(partial=partial)) as lines:
            for line in lines:
                result = read_result(line, self._schemas)
                if result.error and result.error.code == "invalid" and not has_warned:
                    has_warned = True
                    warn(FailedRowsWarning(f'row "{result.id}": {result.error.message}'))
                if result.error or not failed:
                    yield result

    def to_pandas(self, *, partial: bool = False) -> pandas.DataFrame:
        """The columns of the Parquet export: the prompts' own, beside the results."""
        frame: pandas.DataFrame = self.to_arrow(partial=partial).to_pandas()
        return frame

    def to_arrow(self, *, partial: bool = False) -> Any:
        """The same as a pyarrow.Table."""
        import pyarrow.parquet

        with tempfile.TemporaryDirectory(prefix="sheaf-") as folder:
            path = Path(folder, "results.parquet")
            self.export(path, partial=partial)
            with pyarrow.parquet.ParquetFile(path) as file:
                return file.read()

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        format: str | None = None,
        fields: Sequence[str] | None = None,
        failed: bool = False,
        cut: bool = False,
        provenance: bool = False,
        spreadsheet_guard: bool = True,
        partial: bool = False,
    ) -> None:
        """Writes a file in the format that its name ends in, as `sheaf export` does."""
        options = {
            "out": Path(path).expanduser(),
            "format": format,
            "fields": fields if fields is None or isinstance(fields, str) else ",".join(fields),
            "failed": failed,
            "cut": cut,
            "provenance": provenance,
            "no_spreadsheet_guard": not spreadsheet_guard,
            "partial": partial,
        }
        _process.call(["export", str(self.path), *_process.flags(options)])

    def report(
        self,
        *,
        extract: str | None = None,
        extract_field: str | None = None,
        match: str | None = None,
        accept_cut: bool = False,
        pass_at: int | None = None,
        select: str | None = None,
        selected: str | os.PathLike[str] | None = None,
        scores: str | os.PathLike[str] | None = None,
        score_field: str | None = None,
        judge: str | os.PathLike[str] | None = None,
        best_by: str | None = None,
        html: str | os.PathLike[str] | None = None,
    ) -> dict[str, Any]:
        """The measures of each point, as `sheaf report --json` gives them with these flags."""
        flags = _process.flags(
            {
                "json": True,
                "extract": extract,
                "extract_field": extract_field,
                "match": match,
                "accept_cut": accept_cut,
                "pass_at": pass_at,
                "select": select,
                "selected": selected and Path(selected).expanduser(),
                "scores": scores and Path(scores).expanduser(),
                "score_field": score_field,
                "judge": judge,
                "best_by": best_by,
                "html": html and Path(html).expanduser(),
            }
        )
        report: dict[str, Any] = json.loads(_process.call(["report", str(self.path), *flags]))
        return report

    def _lines(self, **options: object) -> Generator[bytes, None, None]:
        return _process.stream(["export", str(self.path), *_process.flags(options)])

    def _warn_of_failures(self) -> None:
        status = self.status()
        if status.failed == 0:
            return

        with contextlib.closing(self._lines(failed=True, partial=True)) as lines:
            first = json.loads(next(lines))
        warn(
            FailedRowsWarning(
                f"{status.failed} of {status.total} results failed, first with "
                f'{first["error"]["code"]} in row "{first["id"]}": {first["error"]["message"]}; '
                "job.results(failed=True) lists them"
            )
        )
