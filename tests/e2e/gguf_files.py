"""The files that llama.cpp's converter makes of the tiny models, and reading and writing GGUF.

scripts/fixtures/gguf_models.py explains the recipes.
"""

import io
import lzma
import math
import struct
from dataclasses import dataclass

import numpy as np
import safetensors
from files import FIXTURES, MODELS
from test_families import widen

ARRAYS = np.load(io.BytesIO(lzma.decompress((FIXTURES / "gguf.npz.xz").read_bytes())))
CASES = [name.removesuffix("/logits") for name in ARRAYS if name.endswith("/logits")]
BLANKS = [name.removesuffix("/blank") for name in ARRAYS if name.endswith("/blank")]

F32, F16, Q8_0 = 0, 1, 8
Q8_0_BLOCK = np.dtype([("scale", "<f2"), ("codes", "i1", 32)])
ELEMENT_BYTES = {F32: 4, F16: 2, Q8_0: Q8_0_BLOCK.itemsize / 32}
STRING, ARRAY = 8, 9
NUMBER_CODES = "BbHhIif?  Qqd"
ALIGNMENT = 32


def source_of(case):
    return MODELS / f"tiny-{ARRAYS[f'{case}/model']}"


def converted_parts(case):
    """The bytes of each file."""
    files = source_of(case).glob("model*.safetensors")
    tensors = dict(item for path in files for item in safetensors.deserialize(path.read_bytes()))
    weights = np.concatenate([widen(tensors[name]).ravel() for name in sorted(tensors)])

    indices = np.cumsum(ARRAYS[f"{case}/steps"])
    words = weights.view(np.uint32)[indices]
    words[indices < 0] = ARRAYS[f"{case}/literals"]
    return [part.tobytes() for part in np.split(words, np.cumsum(ARRAYS[f"{case}/sizes"])[:-1])]


def converted_files(case, stem="tiny"):
    parts = converted_parts(case)
    if len(parts) == 1:
        return {f"{stem}.gguf": parts[0]}
    return {
        f"{stem}-{number:05}-of-{len(parts):05}.gguf": part for number, part in enumerate(parts, 1)
    }


def save_converted(case, folder, stem="tiny"):
    """Returns the path of the first file."""
    folder.mkdir(exist_ok=True)
    files = converted_files(case, stem)
    for name, contents in files.items():
        (folder / name).write_bytes(contents)
    return folder / min(files)


def pack(value):
    """The number of a value's type, and its bytes."""
    if isinstance(value, list):
        types, elements = zip(*map(pack, value), strict=True)
        return ARRAY, struct.pack("<IQ", types[0], len(value)) + b"".join(elements)
    if isinstance(value, str):
        return STRING, struct.pack("<Q", len(value.encode())) + value.encode()
    code = {bool: "?", int: "i", float: "f"}[type(value)]
    return NUMBER_CODES.index(code), struct.pack(f"<{code}", value)


def take(stream, codes):
    return struct.unpack(f"<{codes}", stream.read(struct.calcsize(f"<{codes}")))


def take_value(stream, number):
    if number == STRING:
        return stream.read(*take(stream, "Q")).decode()
    if number == ARRAY:
        number, count = take(stream, "IQ")
        return [take_value(stream, number) for _ in range(count)]
    return take(stream, NUMBER_CODES[number])[0]


def padded(data):
    return data + bytes(-len(data) % ALIGNMENT)


@dataclass
class Tensor:
    sizes: tuple  # in the file's order, with the contiguous axis first
    type: int
    data: bytes


@dataclass
class Gguf:
    metadata: dict
    tensors: dict

    @classmethod
    def parse(cls, contents):
        stream = io.BytesIO(contents)
        _, _, tensor_count, key_count = take(stream, "4sIQQ")
        metadata = {
            take_value(stream, STRING): take_value(stream, *take(stream, "I"))
            for _ in range(key_count)
        }

        entries = {}
        for _ in range(tensor_count):
            name = take_value(stream, STRING)
            (rank,) = take(stream, "I")
            entries[name] = take(stream, f"{rank}Q"), *take(stream, "IQ")

        data = contents[stream.tell() + -stream.tell() % ALIGNMENT :]
        tensors = {}
        for name, (sizes, number, offset) in entries.items():
            size = int(math.prod(sizes) * ELEMENT_BYTES[number])
            tensors[name] = Tensor(sizes, number, data[offset : offset + size])
        return cls(metadata, tensors)

    def __bytes__(self):
        header = b"GGUF" + struct.pack("<IQQ", 3, len(self.tensors), len(self.metadata))
        for key, value in self.metadata.items():
            number, packed = pack(value)
            header += pack(key)[1] + struct.pack("<I", number) + packed

        data = b""
        for name, tensor in self.tensors.items():
            rank = len(tensor.sizes)
            header += pack(name)[1]
            header += struct.pack(f"<I{rank}QIQ", rank, *tensor.sizes, tensor.type, len(data))
            data += padded(tensor.data)
        return padded(header) + data

    def save(self, path):
        path.write_bytes(bytes(self))
        return path


def converted(case, changes=None):
    """A change to None removes the key."""
    model = Gguf.parse(converted_parts(case)[0])
    merged = model.metadata | (changes or {})
    model.metadata = {key: value for key, value in merged.items() if value is not None}
    return model
