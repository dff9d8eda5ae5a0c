"""The program `serde-hdf5`."""

import signal
import sys

from . import _engine


def main() -> None:
    # The program never comes back to Python, which would only note the signal.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # With `-P`, a module in the current folder cannot take the place of this one.
    sys.exit(_engine.run_program(sys.executable, ["-P", "-m", "serde_hdf5"], sys.argv[1:]))


if __name__ == "__main__":
    main()
