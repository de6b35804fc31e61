"""Where a job is kept."""

import os
import shutil
import tempfile
import weakref
from pathlib import Path


def _remove(path: Path, owner: int) -> None:
    """A forked child shares the folder, and must leave it."""
    if os.getpid() == owner:
        shutil.rmtree(path, ignore_errors=True)


class Folder:
    """The user's folder or, for None, a temporary one that lasts as long as this object."""

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        if path is None:
            self.path = Path(tempfile.mkdtemp(prefix="sheaf-")).absolute()
            weakref.finalize(self, _remove, self.path, os.getpid())
        elif os.fspath(path):
            self.path = Path(path).expanduser().absolute()
        else:
            raise ValueError("the folder's name is empty")
