"""Turning a text file's bytes into UTF-8, in one pass and without holding the file in memory."""

import codecs
import io
from collections.abc import Iterator
from typing import IO, Any

import charset_normalizer

# What spreadsheets save, strictest first. With more candidates, a short file is taken for another code page.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# Any bytes decode as Windows-1252. Cyrillic or Chinese text then scores above this on the library's scale.
MAX_CHAOS = 0.5
BLOCK_BYTES = 1 << 20


class Utf8Stream(io.RawIOBase):
    """Reads a binary stream in any of `ENCODINGS` as UTF-8. Raises `UnicodeError` for other text."""

    def __init__(self, source: IO[bytes]) -> None:
        self._source, self._blocks, self._unread = source, _utf8_blocks(source), memoryview(b"")

    def readable(self) -> bool:
        """Return True: this stream is for reading."""
        return True

    def readinto(self, buffer: Any) -> int:
        """Fill `buffer` with the next bytes, and return how many there were: 0 at the end."""
        if not self._unread:
            self._unread = memoryview(next(self._blocks, b""))
        count = min(len(buffer), len(self._unread))
        buffer[:count], self._unread = self._unread[:count], self._unread[count:]
        return count

    def close(self) -> None:
        """Close the stream and its source."""
        self._source.close()
        super().close()


def _utf8_blocks(source: IO[bytes]) -> Iterator[bytes]:
    # ASCII reads alike in UTF-8 and Windows-1252, so the first block that has anything else decides.
    while (block := source.read(BLOCK_BYTES)) and block.isascii():
        yield block
    if not block:
        return
    while block[-1] > 127 and (more := source.read(2)):  # do not cut a character in two
        block += more
    encoding = _encoding(block)
    decoder = codecs.getincrementaldecoder(encoding)()
    while block:
        if utf8 := block if encoding == "utf_8" else decoder.decode(block).encode():
            yield utf8
        block = source.read(BLOCK_BYTES)
    decoder.decode(b"", final=True)


def _encoding(sample: bytes) -> str:
    matches = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=1e6)
    fitting = [match.encoding for match in matches if match.encoding != "cp1252" or match.chaos <= MAX_CHAOS]
    if not fitting:
        raise UnicodeError("The bytes fit no known encoding.")
    return min(fitting, key=ENCODINGS.index)
