"""Print text that may come from a file, without letting it command the terminal."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any


def visible(text: object) -> str:
    """Spell out control characters."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def tell(message: str) -> None:
    """Say something on standard error, which leaves standard output to the results."""
    print(f"widemargin: {visible(message)}", file=sys.stderr)


def show(lines: Iterable[str]) -> None:
    print("\n".join(map(visible, lines)))


def show_json(facts: dict[str, Any]) -> None:
    # JSON has no NaN or infinity, so they become null.
    print(json.dumps(json.loads(json.dumps(facts), parse_constant=lambda _: None)))


def aligned(rows: Sequence[Sequence[object]], numbers: bool = False) -> list[str]:
    """Lay out a table. With `numbers`, every column but the first is flush right."""
    cells = [[visible(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pad = str.rjust if numbers else str.ljust
    return [
        "  ".join([first.ljust(widths[0]), *map(pad, rest, widths[1:], strict=True)]).rstrip()
        for first, *rest in cells
    ]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
