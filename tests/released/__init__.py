"""A file or folder of every stored format, as 0.2.0 wrote them from invented data. See `write.py`."""

import tarfile
from pathlib import Path


def unpack(folder):
    """Put a fresh copy of them all into a folder, and return it."""
    with tarfile.open(Path(__file__).with_name("0.2.0.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder
