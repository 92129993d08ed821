"""The compiled loop that turns lines of `label index:value ...` into arrays."""

from functools import cache

import numpy as np

from widemargin.arrays import Array
from widemargin.jit.decorators import compiled, inlined

FINISHED, BAD_LABEL, BAD_PAIR, BAD_ORDER, HUGE_INDEX = range(5)
LARGEST_INDEX = 2**31 - 2

_SPACE, _TAB, _LF, _CR, _HASH, _COLON, _POINT, _PLUS, _MINUS, _ZERO, _NINE = b" \t\n\r#:.+-09"
_E, _Q, _I, _D = b"eqid"
_LOWER_CASE = 32
_REACH = 280  # Within this power of ten, no number is subnormal or overflows.
_EXACT = np.array([float(10**power) for power in range(23)])
_HALF = 2**31 - 1
_SURE, _UNSURE, _MALFORMED = range(3)


@cache
def powers_of_ten() -> tuple[Array, Array]:
    """Give the first 62 bits of each power, and the unit of the top 62 bits of a product."""
    bits, units = [], []
    for power in range(-_REACH, _REACH + 1):
        wide = (10 ** max(power, 0) << 1024) // 10 ** max(-power, 0)
        excess = wide.bit_length() - 62
        bits.append(wide >> excess)
        units.append(2.0 ** (excess - 1024 + 62))
    return np.array(bits), np.array(units)


@compiled
def scan(
    text: Array,
    leading: int,
    powers: tuple[Array, Array],
    numbers: Array,
    indices: Array,
    rows: Array,
    doubts: Array,
) -> tuple[int, int, int, int, int]:
    """Read rows of `leading` bare numbers and then pairs. `text` must end with a line feed.

    `numbers` gets the values from its start, and the bare numbers from `len(indices)` on. `rows`
    gets each row's line, first byte and first pair. `doubts` gets the place in `numbers` and the
    first byte of each number that Python must convert. The result is the outcome, the byte that
    was reached, and how many rows, pairs and doubts there are.
    """
    at, line, row, pair, doubt = 0, 1, 0, 0, 0
    while at < len(text):
        bare, previous = 0, -1
        while True:
            while text[at] == _SPACE or text[at] == _TAB:
                at += 1
            if _ends_word(text[at]):
                break
            word = at
            if bare < leading:
                if bare == 0:
                    rows[row, 0], rows[row, 1], rows[row, 2] = line, at, pair
                slot, fault = len(indices) + row * leading + bare, BAD_LABEL
                bare += 1
            elif text[at] == _Q and text[at + 1] == _I and text[at + 2] == _D:
                while not _ends_word(text[at]):
                    at += 1
                continue
            else:
                index, at = _whole_number(text, at)
                if at == word or text[at] != _COLON:
                    return BAD_PAIR, word, row, pair, doubt
                if index <= previous or index > LARGEST_INDEX:
                    return BAD_ORDER if index <= previous else HUGE_INDEX, word, row, pair, doubt
                indices[pair] = previous = index
                slot, fault = pair, BAD_PAIR
                pair += 1
                at += 1
            value, end, status = _decimal(text, at, powers)
            if status == _MALFORMED or not _ends_word(text[end]):
                return fault, word, row, pair, doubt
            if status == _UNSURE:
                doubts[doubt, 0], doubts[doubt, 1] = slot, at
                doubt += 1
            numbers[slot], at = value, end
        if 0 < bare < leading:
            return BAD_LABEL, at, row, pair, doubt
        row += bare > 0
        while text[at] != _LF and text[at] != _CR:
            at += 1
        at += 2 if text[at] == _CR and text[at + 1] == _LF else 1
        line += 1
    return FINISHED, at, row, pair, doubt


@inlined
def _ends_word(byte: int) -> bool:
    return byte <= _HASH and byte in (_SPACE, _LF, _CR, _TAB, _HASH)


@inlined
def _whole_number(text: Array, at: int) -> tuple[int, int]:
    number = 0
    while _ZERO <= text[at] <= _NINE:
        number = min(number * 10 + (text[at] - _ZERO), 2**40)
        at += 1
    return number, at


@inlined
def _sign(text: Array, at: int) -> tuple[int, int]:
    return -1 if text[at] == _MINUS else 1, at + (text[at] == _MINUS or text[at] == _PLUS)


@inlined
def _decimal(text: Array, at: int, powers: tuple[Array, Array]) -> tuple[float, int, int]:
    """Read a number. Give it, where it ends, and whether it is surely the nearest float."""
    sign, at = _sign(text, at)
    begin, digits, power, fraction, cut = at, 0, 0, 0, False
    while True:
        if _ZERO <= text[at] <= _NINE:
            if digits < 10**17:
                digits = digits * 10 + (text[at] - _ZERO)
                power -= fraction
            else:
                cut = True
                power += 1 - fraction
        elif text[at] == _POINT and not fraction:
            fraction = 1
        else:
            break
        at += 1
    if at == begin + fraction:
        return 0.0, at, _MALFORMED
    if text[at] | _LOWER_CASE == _E:
        direction, begin = _sign(text, at + 1)
        size, at = _whole_number(text, begin)
        if at == begin:
            return 0.0, at, _MALFORMED
        power += direction * size
    if digits <= 2**53 and abs(power) < len(_EXACT):  # One rounding of exact terms (Clinger, 1990).
        value = digits / _EXACT[-power] if power < 0 else digits * _EXACT[power]
        return sign * value, at, _SURE
    if digits == 0 or abs(power) > _REACH:
        return 0.0, at, _UNSURE
    value, sure = _product(digits, cut, powers[0][power + _REACH])
    return sign * value * powers[1][power + _REACH], at, _SURE if sure else _UNSURE


@inlined
def _product(digits: int, cut: bool, bits: int) -> tuple[float, bool]:
    """Round digits · bits / 2⁶², surely if both its bounds round alike (Lemire, 2021)."""
    unit = 1.0
    while digits < 2**61:
        digits, unit = digits * 2, unit / 2
    high, low = digits >> 31, digits & _HALF
    least = high * (bits >> 31) + (high * (bits & _HALF) >> 31) + (low * (bits >> 31) >> 31)
    most = least + 4 + (1 + (least >> 56) if cut else 0)
    return float(least) * unit, float(least) == float(most)
