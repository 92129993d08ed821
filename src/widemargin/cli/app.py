"""The commands, their flags, and what becomes of an error. Each imports only what it needs."""

import io
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

from widemargin import __version__
from widemargin.cli.options import Learning, LearnOptions, Place, PlaceOptions, Reading
from widemargin.cli.output import tell
from widemargin.io.atomic import check_outputs
from widemargin.tables.options import ReadOptions, TableError

app = App(
    name="widemargin",
    help="Exact, fast support vector machines: from a raw table to a tuned model.",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative_iterable=()),
    result_action="return_value",
)

Data = Annotated[
    str,
    Parameter(help='A table or LIBSVM text, or "-" for standard input.', allow_leading_hyphen=True),
]
ModelFile = Annotated[str, Parameter(help="A widemargin or LIBSVM model file.")]
Output = Parameter(name=["--output", "-o"], allow_leading_hyphen=True)
Json = Annotated[bool, Parameter(help="Print one JSON object.", negative=())]
Target = Annotated[
    str | None,
    Parameter(help="The column to predict, by name or position from 1. Default: the last."),
]
Truth = Annotated[
    str | None,
    Parameter(help="The column of true values, if it is not the one that the model learnt."),
]
FirstIndex = Annotated[
    Literal[0, 1] | None,
    Parameter(help="The LIBSVM index of the first column. Default: as in training."),
]

_LEARNING, _READING, _PLACE = LearnOptions(), ReadOptions(), PlaceOptions()


@app.command(sort_key=1)
def train(
    data: Data,
    /,
    *,
    output: Annotated[str, Output, Parameter(help="The model file to write.")],
    target: Target = None,
    report: Annotated[str | None, Parameter(help="An HTML report to write.")] = None,
    folds: Annotated[int, Parameter(help="Folds for the score, or 0 for no score.")] = 5,
    json: Json = False,
    learning: Learning = _LEARNING,
    reading: Reading = _READING,
    place: Place = _PLACE,
) -> None:
    """Encode, scale and tune, then train on all rows and save the model."""
    check_outputs([output, report], [data])
    if report and not folds:
        raise ValueError("A report shows the score, so it cannot go with --folds 0.")
    from widemargin.cli.training import Training

    with _reader_threads(place.threads):
        Training(data, target, learning, reading).train(folds, place, output, report).show(json)


@app.command(sort_key=2)
def predict(
    model: ModelFile,
    data: Data,
    /,
    *,
    output: Annotated[str, Output, Parameter(help="The CSV file to write.")] = "-",
    proba: Annotated[bool, Parameter(help="Add each class's probability.", negative=())] = False,
    target: Truth = None,
    first_index: FirstIndex = None,
    reading: Reading = _READING,
    place: Place = _PLACE,
) -> None:
    """Write CSV with a prediction for each input row, in order."""
    from widemargin.cli import inputs, predicting

    rows = inputs.Input(model, data, reading, target, first_index, place)
    with _reader_threads(place.threads):
        predicting.predict(rows, output, proba)


@app.command(sort_key=3)
def evaluate(
    model: ModelFile,
    data: Data,
    /,
    *,
    target: Truth = None,
    json: Json = False,
    first_index: FirstIndex = None,
    reading: Reading = _READING,
    place: Place = _PLACE,
) -> None:
    """Compare a model's predictions with the true values."""
    from widemargin.cli import inputs, predicting

    with _reader_threads(place.threads):
        predicting.evaluate(inputs.Input(model, data, reading, target, first_index, place), json)


@app.command(sort_key=4)
def cv(
    data: Data,
    /,
    *,
    target: Target = None,
    folds: Annotated[int, Parameter(help="Folds for the score.")] = 10,
    json: Json = False,
    learning: Learning = _LEARNING,
    reading: Reading = _READING,
    place: Place = _PLACE,
) -> None:
    """Give the cross-validated score of what train would make, and save nothing."""
    if folds < 2:
        raise ValueError(f"--folds must be 2 or more, not {folds}.")
    from widemargin.cli.training import Training

    with _reader_threads(place.threads):
        Training(data, target, learning, reading).assess(folds, place).show(json)


@app.command(sort_key=5)
def inspect(model: ModelFile, /, *, json: Json = False) -> None:
    """Describe a model."""
    from widemargin.cli import model_files

    model_files.inspect(model, json)


@app.command(sort_key=6)
def export(
    model: ModelFile,
    /,
    *,
    format: Annotated[Literal["libsvm", "onnx"], Parameter(help="The format to write.")],
    output: Annotated[str, Output, Parameter(help="The file to write.")],
) -> None:
    """Write a model for LIBSVM or an ONNX runtime."""
    from widemargin.cli import model_files

    model_files.export(model, format, output)


@app.command(sort_key=7)
def plot(
    model: ModelFile,
    data: Data,
    /,
    *,
    output: Annotated[str, Output, Parameter(help="The picture to write: .png, .svg or .pdf.")],
    column: Annotated[
        tuple[str, ...], Parameter(help="A column to draw along. Give one or two.")
    ] = (),
    target: Truth = None,
    first_index: FirstIndex = None,
    reading: Reading = _READING,
) -> None:
    """Draw a model's boundary or curve over some rows."""
    from widemargin.cli import inputs, plotting

    plotting.plot(inputs.Input(model, data, reading, target, first_index), output, column)


@contextmanager
def _reader_threads(limit: int | None) -> Iterator[None]:
    """Both Arrow and our reader follow Arrow's count of cores."""
    import pyarrow as pa

    cores = pa.cpu_count()
    pa.set_cpu_count(limit if limit and limit > 0 else cores)
    try:
        yield
    finally:
        pa.set_cpu_count(cores)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A user's mistake ends in one message and a status other than 0."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = partial(_warn_once, set())
            app(arguments)
            sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (ValueError, OSError, ImportError, MemoryError) as error:
        tell(f"error: {message_of(error)}")
        sys.exit(1)


def message_of(error: Exception) -> str:
    if isinstance(error, TableError) and error.choices:
        return f"{error.problem} Give {' or '.join(_flag(*choice) for choice in error.choices)}"
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}."
    return "There is not enough memory." if isinstance(error, MemoryError) else str(error)


def _flag(option: str, value: object) -> str:
    flag = f"--{'no-' * (value is False)}{option.replace('_', '-')}"
    return f"{flag} {value}" if isinstance(value, str) else flag


def _warn_once(said: set[str], message: Warning | str, *_: Any, **__: Any) -> None:
    """Show each kind of warning once, although every fold may raise it with other figures."""
    if (kind := "".join(filter(str.isalpha, str(message)))) not in said:
        said.add(kind)
        tell(f"warning: {message}")
