import csv
import io

import pytest

from widemargin.tables.writing import csv_lines


def written(cell):
    ((result,),) = csv.reader(io.StringIO(csv_lines([[cell]]), newline=""))
    return result


@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", " =1"])
def test_a_formula_is_made_text(cell):
    assert written(cell) == f"'{cell}"


@pytest.mark.parametrize("cell", ["-1", "+1", "-1.5e-3", -2.5, "007", "<=50K", 'a,"b"\nc', ""])
def test_anything_else_is_written_as_it_is(cell):
    assert written(cell) == str(cell)
