"""The command export."""

from widemargin.cli.predictor import Predictor
from widemargin.cli.terminal import tell
from widemargin.io import exports
from widemargin.io.atomic import check_outputs


def export(model: str, format: str, output: str) -> None:
    check_outputs([output, exports.range_path(output) if format == "libsvm" else None], [model])
    predictor = Predictor.open(model)
    if predictor.wrapper is not None:
        raise ValueError(f"{model} holds several machines, and this format holds only one.")
    for notice in exports.export(predictor.model, predictor.preparation, output, format):
        tell(notice)
