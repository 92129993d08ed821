"""LIBSVM's way with arguments, errors and exit statuses.

No argument parser reads its flags: only the first letter counts, `-w-1 5` carries a label, `-h` is
not help, and the flags end at the first file name.
"""

import atexit
import gc
import math
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from widemargin.tables.libsvm.data import LibsvmData, LineError, read_libsvm


class UsageError(Exception):
    """The arguments do not have the shape that the usage text gives."""


@dataclass(frozen=True)
class Arguments:
    flags: list[tuple[str, list[str]]]
    """Each flag as typed but for its dash, with its values."""
    files: list[str]

    @classmethod
    def parse(cls, words: Sequence[str], arities: Mapping[str, int], files: int) -> Arguments:
        """`arities` says how many values each flag takes, and `files` how many must follow."""
        flags, rest = [], list(words)
        while rest and rest[0].startswith("-"):
            flag = rest.pop(0)
            if (arity := arities.get(flag[1:2])) is None:
                raise UsageError(f"Unknown option: {flag}")
            if flag[1] != "w" and any(map(str.isdigit, flag)):  # LIBSVM would drop the digits.
                raise UsageError(f"Put a space between {flag[:2]} and its value, in {flag}")
            flags.append((flag[1:], rest[:arity]))
            del rest[:arity]
        if len(rest) < files:
            raise UsageError("A file name or a flag's value is missing")
        return cls(flags, rest)

    def values(self, letter: str) -> list[str] | None:
        """Give the values of a flag's last use, or None if it is absent."""
        return {flag[0]: values for flag, values in self.flags}.get(letter)

    def has(self, letter: str) -> bool:
        return self.values(letter) is not None

    def number(self, letter: str, default: float) -> float:
        values = self.values(letter)
        return default if values is None else to_number(values[0], letter)

    def whole(self, letter: str, default: int, least: int = 0, most: float = math.inf) -> int:
        number = self.number(letter, default)
        if number % 1 or not least <= number <= most:
            span = f"to {most}" if most < math.inf else "up"
            raise ValueError(f"-{letter} takes a whole number from {least} {span}, not {number:g}.")
        return int(number)


def to_number(word: str, flag: str) -> float:
    try:
        if not math.isnan(number := float(word)):
            return number
    except ValueError:
        pass
    raise ValueError(f"-{flag} takes a number, not {word!r}.")


def read_data(path: str) -> LibsvmData:
    return read_libsvm(Path(path).read_bytes(), path)


def warn(message: str) -> None:
    print(f"WARNING: {message}", file=sys.stderr)


def run(command: Callable[[Sequence[str]], None], words: Sequence[str] | None, usage: str) -> int:
    """Run a command, and give its exit status."""
    if words is None:
        words = sys.argv[1:]
        atexit.register(gc.freeze)  # Collecting Numba's objects on the way out takes 0.2 s.
    if "--help" in words:
        print(usage)
        return 0
    try:
        command(words)
        sys.stdout.flush()
    except UsageError as error:
        print(usage)
        message = str(error)
    except LineError as error:
        message = f"Wrong input format at line {error.line}\n{error}"
    except BrokenPipeError:  # The reader has all that it wants, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        message = f"can't open file {error.filename}: {error.strerror}"
        message = message if error.filename else f"ERROR: {error}"
    except (ValueError, MemoryError) as error:
        message = f"ERROR: {error}"
    except KeyboardInterrupt:
        return 130
    else:
        return 0
    print(message, file=sys.stderr)
    return 1
