"""Kernels: immutable functions of two matrices, which add, multiply and scale.

`str(kernel)` is a description from which `parse` rebuilds it. The formulas here use only NumPy's
protocols, so they run on CuPy arrays too.
"""

import ast
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, dataclass_transform

import numpy as np

from widemargin.arrays import Array, Data, densified, is_sparse
from widemargin.pairwise import distances, dots, squared_norms

__all__ = ["RBF", "Kernel", "Laplacian", "Linear", "Polynomial", "Sigmoid", "parse"]

# Every kernel that can be built has a description that `parse` accepts.
_MOST_TERMS, _LONGEST_DESCRIPTION = 128, 16_000
# The roundings that the quick form of a squared distance may lose, by the bytes in a number.
MOST_CANCELLATION = {4: 100, 8: 100_000}


class Kernel(ABC):
    """Subclass this and define `evaluate` to get a kernel that composes with the others.

    Examples
    --------
    >>> class Overlap(Kernel):
    ...     def evaluate(self, a, b):
    ...         return np.minimum(a[:, None], b).sum(axis=2)
    >>> (2 * Overlap() + Linear())(np.array([[1.0, 2]]), np.array([[3.0, 1]])).tolist()
    [[9.0]]
    """

    @abstractmethod
    def evaluate(self, a: Data, b: Data) -> Array:
        """Give the len(a) x len(b) matrix of kernel values."""

    def __call__(self, a: Data, b: Data) -> Array:
        # A plain array, since on a list or a sparse matrix + and * would mean something else.
        return _floats(densified(self.evaluate(a, b)))

    def __add__(self, other: Any) -> "Kernel":
        return Sum(self, _as_kernel(other)) if callable(other) else NotImplemented

    def __radd__(self, other: Any) -> "Kernel":
        return self if other == 0 else self.__add__(other)  # `sum` starts from 0.

    def __mul__(self, other: Any) -> "Kernel":
        if callable(other):
            return Product(self, _as_kernel(other))
        return Scaled(float(other), self) if isinstance(other, Real) else NotImplemented

    __rmul__ = __mul__


@dataclass(frozen=True)
class Function(Kernel):
    """A plain function, as a term in a sum or a product."""

    function: Callable[[Data, Data], Array]

    def evaluate(self, a: Data, b: Data) -> Array:
        return self.function(a, b)


NAMED: dict[str, Any] = {}


@dataclass_transform(frozen_default=True)
def named[Kind: type](kind: Kind) -> Kind:
    """Make a `Named` kernel a frozen dataclass, and register it under its name in lower case."""
    NAMED[kind.__name__.lower()] = dataclass(frozen=True, init="__init__" not in vars(kind))(kind)
    return kind


class Named(Kernel):
    """A built-in kernel on numbers, described by its name and fields."""

    distance_power = 0
    """gamma multiplies Σ |a − b| ^ this, or a · b if it is 0. Searches are scaled by it."""

    @property
    def is_convex(self) -> bool:
        """Whether its matrices are known to be positive semidefinite."""
        return False

    def __call__(self, a: Data, b: Data) -> Array:
        a, b = _floats(a), _floats(b)
        if a.shape[1] != b.shape[1]:
            raise ValueError(f"Cannot compare rows of {a.shape[1]} and {b.shape[1]} columns.")
        return self.evaluate(a, b)

    def __post_init__(self: Any) -> None:
        for field in fields(self):
            checked = _checked(field.name, getattr(self, field.name), field.type is int)
            object.__setattr__(self, field.name, checked)

    def __str__(self: Any) -> str:
        # repr keeps every digit, so parse(str(kernel)) == kernel.
        settings = ", ".join(f"{f.name}={getattr(self, f.name)!r}" for f in fields(self))
        return f"{type(self).__name__.lower()}({settings})"


@named
class Linear(Named):
    """a · b

    Examples
    --------
    >>> Linear()([[1, 2]], [[3, 4]]).tolist()
    [[11.0]]
    """

    is_convex = True

    def __init_subclass__(cls) -> None:
        # A linear model is kept as a weight vector, so it would never call the new formula.
        raise TypeError("Linear cannot be subclassed. Subclass Kernel instead.")

    def evaluate(self, a: Data, b: Data) -> Array:
        return dots(a, b)


@named
class Polynomial(Named):
    """(gamma a · b + coef0) ^ degree

    Parameters
    ----------
    degree : int, default=3
    gamma : float, optional
        The default is 1 / columns.
    coef0 : float, default=1.0

    Examples
    --------
    >>> Polynomial(degree=2, gamma=1)([[1]], [[2]]).tolist()
    [[9.0]]
    """

    degree: int = 3
    gamma: float | None = None
    coef0: float = 1.0

    @property
    def is_convex(self) -> bool:
        return self.coef0 >= 0

    def evaluate(self, a: Data, b: Data) -> Array:
        return (gamma_of(self, a.shape[1]) * dots(a, b) + self.coef0) ** self.degree


@named
class Sigmoid(Named):
    """tanh(gamma a · b + coef0)

    Parameters
    ----------
    gamma : float, optional
        The default is 1 / columns.
    coef0 : float, default=1.0

    Examples
    --------
    >>> Sigmoid(gamma=1, coef0=-2)([[1]], [[2]]).tolist()
    [[0.0]]
    """

    gamma: float | None = None
    coef0: float = 1.0

    def evaluate(self, a: Data, b: Data) -> Array:
        return np.tanh(gamma_of(self, a.shape[1]) * dots(a, b) + self.coef0)


@named
class RBF(Named):
    """exp(−gamma ‖a − b‖²)

    Parameters
    ----------
    gamma : float, optional
        The default is 1 / columns.
    sigma : float, optional
        In place of gamma, which is then 1 / (2 sigma²).

    Examples
    --------
    >>> str(RBF(sigma=1))
    'rbf(gamma=0.5)'
    """

    is_convex = True
    distance_power = 2
    gamma: float | None

    def __init__(self, gamma: float | None = None, *, sigma: float | None = None) -> None:
        if sigma is not None:
            if gamma is not None:
                raise ValueError("Give RBF either gamma or sigma, not both.")
            sigma = _checked("sigma", sigma)
            gamma = 0.5 / sigma / sigma
        object.__setattr__(self, "gamma", _checked("gamma", gamma))

    def evaluate(self, a: Data, b: Data) -> Array:
        gamma, p, q = gamma_of(self, a.shape[1]), a, b
        # ‖a‖² − 2a·b + ‖b‖² is one matrix product, but loses digits far from the origin.
        if not (is_sparse(a) or is_sparse(b)) and len(b):
            p, q = a - b[0], b - b[0]
        down, across = squared_norms(p), squared_norms(q)
        if (gamma * across > MOST_CANCELLATION[across.itemsize]).any():
            return np.exp(-gamma * distances(a, b, 2))
        values = dots(p, q)
        values *= -2
        values += down[:, None]
        values += across
        np.maximum(values, 0, out=values)
        values *= -gamma
        return np.exp(values, out=values)


@named
class Laplacian(Named):
    """exp(−gamma ‖a − b‖₁)

    Parameters
    ----------
    gamma : float, optional
        The default is 1 / columns.

    Examples
    --------
    >>> Laplacian(gamma=1)([[0, 0]], [[1, 1]]).round(3).tolist()
    [[0.135]]
    """

    is_convex = True
    distance_power = 1
    gamma: float | None = None

    def evaluate(self, a: Data, b: Data) -> Array:
        return np.exp(-gamma_of(self, a.shape[1]) * distances(a, b, 1))


@dataclass(frozen=True)
class Pair(Kernel):
    left: Kernel
    right: Kernel

    def __post_init__(self) -> None:
        _terms(self)


class Sum(Pair):
    def evaluate(self, a: Data, b: Data) -> Array:
        return self.left(a, b) + self.right(a, b)

    def __str__(self) -> str:
        return f"{self.left} + {_grouped(self.right, Sum)}"


class Product(Pair):
    def evaluate(self, a: Data, b: Data) -> Array:
        return self.left(a, b) * self.right(a, b)

    def __str__(self) -> str:
        return f"{_grouped(self.left, Sum)} * {_grouped(self.right, Sum, Product, Scaled)}"


@dataclass(frozen=True)
class Scaled(Kernel):
    factor: float
    kernel: Kernel

    def __post_init__(self) -> None:
        object.__setattr__(self, "factor", _checked("factor", self.factor))
        _terms(self)

    def evaluate(self, a: Data, b: Data) -> Array:
        return self.factor * self.kernel(a, b)

    def __str__(self) -> str:
        return f"{self.factor!r} * {_grouped(self.kernel, Sum, Product, Scaled)}"


@dataclass(frozen=True)
class Precomputed:
    """Stands for a kernel whose values the caller supplies in place of data."""

    def __str__(self) -> str:
        return "precomputed"


NAMED["poly"] = Polynomial


def parse(description: str) -> Kernel:
    """Rebuild a kernel from a description such as `0.5 * rbf(sigma=2) + linear`.

    Parameters
    ----------
    description : str
        Kernels, numbers, + and *. It is read as a syntax tree, and never run.

    Examples
    --------
    >>> parse("2 * rbf(gamma=1)") == 2 * RBF(1)
    True
    """
    try:
        if len(description) > _LONGEST_DESCRIPTION:
            raise ValueError(f"it is longer than {_LONGEST_DESCRIPTION} characters")
        kernel = _build(ast.parse(description.strip(), mode="eval").body)
        if not isinstance(kernel, Kernel):
            raise ValueError("it is a number")
    except (
        SyntaxError,
        TypeError,
        ValueError,
        RecursionError,
        OverflowError,
        MemoryError,
    ) as error:
        reason = error.msg if isinstance(error, SyntaxError) else error
        raise ValueError(f"Cannot read the kernel {description[:80]!r}: {reason}") from None
    return kernel


def is_built_in(kernel: object) -> bool:
    """Tell whether a kernel is made only of the kernels here, so that `parse` can rebuild it."""
    return all(type(leaf) in NAMED.values() for leaf in leaves(kernel))


def leaves(kernel: object) -> Iterator[Any]:
    """Give the kernels that a composition adds, multiplies and scales."""
    if isinstance(kernel, Pair):
        yield from leaves(kernel.left)
        yield from leaves(kernel.right)
    elif isinstance(kernel, Scaled):
        yield from leaves(kernel.kernel)
    else:
        yield kernel


def gamma_of(kernel: Any, columns: int) -> float:
    return 1 / columns if kernel.gamma is None else kernel.gamma


def _build(node: ast.expr) -> Any:
    match node:
        case ast.BinOp(left, ast.Add(), right):
            return _build(left) + _build(right)
        case ast.BinOp(left, ast.Mult(), right):
            return _build(left) * _build(right)
        case ast.UnaryOp(ast.USub(), operand):
            return -_build(operand)
        case ast.Constant(int() | float() | None as number):
            return number
        case ast.Name(name):
            return _named(name)()
        case ast.Call(ast.Name(name), positional, keywords):
            settings = {str(keyword.arg): _build(keyword.value) for keyword in keywords}
            return _named(name)(*map(_build, positional), **settings)
    raise ValueError("a description holds only kernels, numbers, + and *")


def _named(name: str) -> Any:
    if name.lower() not in NAMED:
        raise ValueError(f"{name!r} is unknown. The known kernels are {', '.join(NAMED)}.")
    return NAMED[name.lower()]


def _as_kernel(term: Any) -> Kernel:
    if isinstance(term, type):
        raise TypeError(f"{term.__name__} is a class. Write {term.__name__}() for a kernel.")
    return term if isinstance(term, Kernel) else Function(term)


def _terms(kernel: Kernel) -> int:
    """Count the kernels and factors in a composition, and refuse too many."""
    if isinstance(kernel, Pair):
        count = _terms(kernel.left) + _terms(kernel.right)
    else:
        count = 1 + (_terms(kernel.kernel) if isinstance(kernel, Scaled) else 0)
    if count > _MOST_TERMS:
        raise ValueError(f"A kernel is made of at most {_MOST_TERMS} kernels and factors.")
    return count


def _grouped(kernel: Kernel, *looser: type) -> str:
    return f"({kernel})" if isinstance(kernel, looser) else str(kernel)


def _checked(name: str, value: Any, whole: bool = False) -> Any:
    if name == "gamma" and value is None:
        return None
    if whole:
        if not isinstance(value, Integral) or not 0 <= int(value) <= 1000:
            raise ValueError(f"{name} must be a whole number from 0 to 1000, not {value!r}.")
        return int(value)
    if not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, not {value!r}.")
    if name in ("gamma", "sigma", "factor") and (value < 0 or (value == 0 and name != "gamma")):
        raise ValueError(f"A kernel's {name} must be positive, not {value!r}.")
    return float(value)


def _floats(data: Data) -> Data:
    if is_sparse(data):
        data = data.tocsr()
    elif not hasattr(data, "__cuda_array_interface__"):
        data = np.asarray(data)
    if data.ndim != 2:
        raise ValueError(f"A kernel takes and gives matrices, not an array of shape {data.shape}.")
    return data if data.dtype in (np.float32, np.float64) else data.astype(np.float64)
