"""Stream a model's arrays to and from JSON.

As text an array takes up to six times its memory, and as Python lists ten times. So the arrays pass
a block at a time, and msgspec handles the rest of the document with a placeholder for each.
"""

import array
import re
import secrets
from collections.abc import Iterator
from typing import Annotated, Any, BinaryIO, TextIO

import msgspec
import numpy as np

from widemargin.arrays import Array

Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]

_BLOCK = 2**14  # numbers written, or characters read, at a time
_TYPES: dict[str, Any] = {"support": list[Count], "coefficients": list[list[float]]}
_TYPES_IN_VECTORS = _TYPES | {
    "rows": list[list[float]],
    "starts": list[Count],
    "columns": list[Count],
    "values": list[float],
}
_OPENING = re.compile(r'"(\w+)"\s*:\s*(?:(\{)|(?=\[[\s\[]*[-\d\]]))')  # of an object, or of numbers


def write_json(document: Any, stream: BinaryIO) -> None:
    """Write a document that may hold NumPy arrays."""
    arrays: list[Array] = []

    def placeholder(numbers: Array) -> msgspec.Raw:
        arrays.append(numbers)
        return msgspec.Raw(b"\0")  # JSON never holds this byte.

    first, *others = msgspec.json.encode(document, enc_hook=placeholder).split(b"\0")
    stream.write(first)
    for numbers, text in zip(arrays, others, strict=True):
        _write_array(numbers, stream)
        stream.write(text)


def _write_array(numbers: Array, stream: BinaryIO) -> None:
    step = _BLOCK // max(numbers[:1].size, 1)
    stream.write(b"[")
    for begin in range(0, len(numbers), step or 1):
        stream.write(b"," if begin else b"")
        if step:
            stream.write(msgspec.json.encode(numbers[begin : begin + step].tolist())[1:-1])
        else:  # One row is longer than a block.
            _write_array(numbers[begin], stream)
    stream.write(b"]")


def extract_arrays(stream: TextIO) -> tuple[str, dict[str, Array]]:
    """Give a document's text with a string in place of each array, and the array of each string."""
    kept, arrays, types, blocks = [], {}, _TYPES, _blocks(stream)
    for text in blocks:
        while opening := _OPENING.search(text):
            kept.append(text[: opening.end()])
            text, (key, brace) = text[opening.end() :], opening.groups()
            if brace:
                types = _TYPES_IN_VECTORS if key == "vectors" else _TYPES
            elif key in types:
                placeholder = secrets.token_hex(8)
                arrays[placeholder], text = _read_array(text, blocks, key, types[key])
                kept.append(f'"{placeholder}"')
        kept.append(text)
    return "".join(kept), arrays


def _blocks(stream: TextIO) -> Iterator[str]:
    """Give text that ends in a comma, which can split neither a number nor a key from its value."""
    held: list[str] = []
    while text := stream.read(_BLOCK):
        if end := text.rfind(",") + 1:
            yield "".join([*held, text[:end]])
            held.clear()
        held.append(text[end:])
    yield "".join(held)


def _read_array(text: str, blocks: Iterator[str], key: str, kind: Any) -> tuple[Array, str]:
    """Read the array that `text` opens, and give the text that follows it too."""
    numbers: Any = array.array("i" if kind == list[Count] else "d")
    lengths, nested, depth = array.array("q"), kind == list[list[float]], 0
    while True:
        body = text.partition('"')[0].partition("}")[0].rstrip(" \t\r\n").removesuffix(",")
        before, depth = depth, depth + body.count("[") - body.count("]")
        try:
            items = msgspec.json.decode("[" * before + body + "]" * depth, type=kind)
        except msgspec.DecodeError as error:
            raise ValueError(f"its {key} are not the right kind of numbers ({error})") from None
        for row in items if nested else [items]:
            numbers.fromlist(row)
        if nested:
            if before == 2:  # The last block ended within this row.
                lengths[-1] += len(items.pop(0))
            lengths.extend(map(len, items))
        if not depth:
            break
        if text[len(body) :].strip() != "," or not (text := next(blocks, "")):
            raise ValueError(f"its {key} are cut short")
    flat = np.asarray(numbers)
    if len(set(lengths)) > 1:
        raise ValueError(f"its {key} differ in length")
    shape = (len(lengths), max(lengths, default=0)) if nested else flat.shape
    return flat.reshape(shape), text[len(body) :]
