"""The container of `.npu` files: a header, a JSON manifest, a block of arrays and a checksum."""

import hashlib
import json
import os
import struct
from collections.abc import Callable
from typing import Any, BinaryIO, TypeVar

from litenpu.errors import Error, about
from litenpu.program import records
from litenpu.util.files import PathLike, explained, write_atomically

T = TypeVar("T")

MAGIC = b"LiteNPU\0"
VERSION = 1
HEADER = struct.Struct("<8sIIQ")
"""Magic, version, bytes of the manifest, bytes of the block."""
CHECKSUM_BYTES = hashlib.sha256().digest_size


def pack(manifest: Any, block: bytes | bytearray) -> bytes:
    text = json.dumps(manifest, separators=(",", ":")).encode()
    body = HEADER.pack(MAGIC, VERSION, len(text), len(block)) + text + block
    return body + hashlib.sha256(body).digest()


def unpack(file: BinaryIO) -> tuple[Any, memoryview]:
    """The manifest and the block."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    header = file.read(HEADER.size)
    if not header.startswith(MAGIC):
        raise Error("it is not a compiled LiteNPU program")
    if len(header) < HEADER.size:
        raise Error(f"it is truncated: {size} bytes do not hold the header")
    _, version, text_bytes, block_bytes = HEADER.unpack(header)
    if version != VERSION:
        cause = "it is damaged, or needs a newer LiteNPU"
        raise Error(f"its format is version {version} and this reads version {VERSION}; {cause}")
    expected = HEADER.size + text_bytes + block_bytes + CHECKSUM_BYTES
    if size != expected:
        fault = "truncated" if size < expected else "too long"
        raise Error(f"it is {fault}: it has {size} bytes, and its header says {expected}")
    text, block = file.read(text_bytes), file.read(block_bytes)
    if hashlib.sha256(header + text + block).digest() != file.read():
        raise Error("it is damaged: its checksum does not match")
    try:
        return json.loads(text), memoryview(block)
    except (ValueError, RecursionError) as error:
        raise Error(f"its manifest is not JSON: {error}") from error


def write(path: PathLike, value: object) -> None:
    block = bytearray()
    write_atomically(path, pack(records.encode(value, block), block))


def read(path: PathLike, kind: type[T], validate: Callable[[T], None]) -> T:
    with explained("read", path), open(path, "rb") as file, about(f"cannot load {path}"):
        value = records.decode(kind, *unpack(file), "program")
        validate(value)
    return value
