"""The command that pip puts on the PATH. It is apart from `sheaf`, so that it starts quickly."""

import os
import signal
import sys


def main() -> None:
    """Becomes the program, which so gets this process's id, and the signals sent to it."""
    # Python ignores these two, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)

    os.execv(f"{__path__[0]}/../sheaf/bin/sheaf", ["sheaf", *sys.argv[1:]])
