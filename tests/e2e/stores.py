"""Reaching into a job.db, for tests that damage it or forge what it holds."""

import ctypes
import sqlite3
import struct
from contextlib import closing, contextmanager

CHECKSUM_TAG = b"\xa1\x06"
CHECKSUM_BYTES = 10


def xxh3_64(data, seed=0):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    function.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64]
    function.restype = ctypes.c_uint64
    return function(data, len(data), seed)


def with_new_checksum(record, seed=0):
    message = record[:-CHECKSUM_BYTES]
    return message + CHECKSUM_TAG + struct.pack("<Q", xxh3_64(message, seed))


@contextmanager
def opened(folder):
    with closing(sqlite3.connect(folder / "job.db")) as database, database:
        yield database


def flip_bit(path, near):
    """Changes the case of the first letter of the last place where the file has those bytes."""
    data = bytearray(path.read_bytes())
    data[data.rindex(near)] ^= 0x20
    path.write_bytes(data)


def cut(path, count):
    path.write_bytes(path.read_bytes()[:-count])
