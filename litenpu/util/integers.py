"""Rounding up, in whole numbers."""


def ceil_div(value: int, divisor: int) -> int:
    return -(-value // divisor)


def round_up(value: int, multiple: int) -> int:
    return ceil_div(value, multiple) * multiple


def padded(data: bytes, multiple: int) -> bytes:
    """`data`, and the zeros that bring its length to a `multiple`."""
    return data.ljust(round_up(len(data), multiple), b"\0")
