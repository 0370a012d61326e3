"""Dataclasses to JSON values and back, with their arrays in one block of bytes.

Reading follows the annotations, so nothing but the declared types is ever built.
"""

import math
from dataclasses import MISSING, fields, is_dataclass
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

import numpy as np

from litenpu.errors import Error
from litenpu.ir import int8_graph

DTYPES = ("|i1", "|u1", "<i4", "<f4")
LARGEST = float(np.finfo(np.float32).max)
OPERATORS: dict[str, type[int8_graph.Operator]] = {
    "Add": int8_graph.Add,
    "ChannelMax": int8_graph.ChannelMax,
    "Concat": int8_graph.Concat,
    "Conv": int8_graph.Conv,
    "Gate": int8_graph.Gate,
    "Gather": int8_graph.Gather,
    "MatrixProduct": int8_graph.MatrixProduct,
    "MaxPool": int8_graph.MaxPool,
    "Upsample": int8_graph.Upsample,
}
"""By their tags in users' files. A class can be renamed; a tag never changes."""
TAGS = {kind: tag for tag, kind in OPERATORS.items()}


def _saved_fields(kind: Any) -> dict[str, Any]:
    return {field.name: field for field in fields(kind) if field.metadata.get("saved", True)}


def encode(value: Any, block: bytearray) -> Any:
    """The JSON form of `value`; its arrays are appended to `block`."""
    if is_dataclass(value):
        record = {name: encode(getattr(value, name), block) for name in _saved_fields(value)}
        if isinstance(value, int8_graph.Operator):
            record["operator"] = TAGS[type(value)]
        return record
    if isinstance(value, bytes):
        value = np.frombuffer(value, np.uint8)
    if isinstance(value, np.ndarray):
        offset = len(block)
        block += value.tobytes()
        return {"dtype": value.dtype.str, "shape": value.shape, "offset": offset}
    if isinstance(value, dict):
        return {key: encode(item, block) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [encode(item, block) for item in value]
    if isinstance(value, Enum):
        return value.name
    return value.item() if isinstance(value, np.generic) else value


def decode(kind: Any, value: Any, block: memoryview, where: str) -> Any:
    """The inverse of `encode`. `where` names `value` in messages."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        (present,) = set(arguments) - {NoneType}
        return None if value is None else decode(present, value, block, where)
    if origin is tuple:
        items = _expect(value, list, where)
        kinds = arguments[:1] * len(items) if arguments[-1] is ... else arguments
        if len(kinds) != len(items):
            raise Error(f"{where} has {len(items)} entries, not {len(kinds)}")
        return tuple(decode(kinds[n], item, block, f"{where}[{n}]") for n, item in enumerate(items))
    if origin is dict:
        entries = _expect(value, dict, where).items()
        return {
            key: decode(arguments[1], item, block, f"{where}[{key!r}]") for key, item in entries
        }
    if is_dataclass(kind):
        return _record(kind, dict(_expect(value, dict, where)), block, where)
    if kind is float:
        if type(value) not in (int, float) or not -LARGEST <= value <= LARGEST:
            raise Error(f"{where} is not a finite number")
        return float(value)
    if kind in (bool, int, str):
        return _expect(value, kind, where)
    if kind is bytes:
        return _array(value, block, where).tobytes()
    if origin is None and issubclass(kind, Enum):
        return _choose(kind.__members__, value, where)
    return _array(value, block, where)


def _expect(value: Any, kind: type, where: str) -> Any:
    if type(value) is not kind:
        raise Error(f"{where} is of type {type(value).__name__}, not {kind.__name__}")
    if isinstance(value, int) and abs(value) >= 2**63:
        raise Error(f"{where} is too large")
    return value


def _choose(choices: Any, name: Any, where: str) -> Any:
    if _expect(name, str, where) not in choices:
        raise Error(f"{where} is {name!r}, which this version of LiteNPU does not know")
    return choices[name]


def _record(kind: Any, record: dict[str, Any], block: memoryview, where: str) -> Any:
    if kind is int8_graph.Operator:
        kind = _choose(OPERATORS, record.pop("operator", None), f"{where}.operator")
    declared = _saved_fields(kind)
    for name, field in declared.items():
        if name not in record and field.default is field.default_factory is MISSING:
            raise Error(f"{where} lacks {name!r}")
    values = {}
    for name, item in record.items():
        field = _choose(declared, name, f"a field of {where}")
        values[name] = decode(field.type, item, block, f"{where}.{name}")
    return kind(**values)


def _array(value: Any, block: memoryview, where: str) -> np.ndarray:
    record = _expect(value, dict, where)
    dtypes = {name: np.dtype(name) for name in DTYPES}
    dtype = _choose(dtypes, record.get("dtype"), f"{where}.dtype")
    shape = decode(tuple[int, ...], record.get("shape"), block, f"{where}.shape")
    offset = _expect(record.get("offset"), int, f"{where}.offset")
    count = math.prod(shape)
    if len(shape) > 4 or not all(0 <= side <= len(block) for side in shape):
        raise Error(f"{where} has the shape {shape}")
    if not 0 <= offset <= len(block) - count * dtype.itemsize:
        raise Error(f"{where} lies outside the file")
    return np.frombuffer(block, dtype, count, offset).reshape(shape).copy()
