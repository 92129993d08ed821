import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


def figures(log):
    return {
        f"{name} {place}": float(value)
        for place, (name, value) in enumerate(re.findall(r"(?<!#)\b(\w+) = ([-\d.]+)", log))
    }


def header(path):
    lines = Path(path).read_text().split("SV\n")[0].splitlines()
    return {key: values for key, *values in map(str.split, lines)}


@pytest.mark.parametrize(
    "line",
    [
        "two",
        "-c 4 -g 0.5 -h 0 -m 10 four",
        "-w7 3 -w-2 0.5 -w7 2 four",
        "-s 1 -n 0.3 -w7 3 -c -1 four",
        "-s 2 -n 0.2 two",
        "-s 3 -p 0.3 -cost 2 real",
        "-s 4 -t 1 -d 2 -r 1 real",
        "-t 4 four.k",
    ],
)
def test_trains_what_libsvm_trains_and_logs_the_same_figures(ours, theirs, line):
    our_log, their_log = ours(f"train -e 1e-6 {line} a").out, theirs(f"train -e 1e-6 {line} b").out
    assert figures(our_log) == pytest.approx(figures(their_log), rel=1e-4, abs=1e-4)
    assert len(figures(our_log)) >= 4
    mine, reference = header("a"), header("b")
    assert list(mine) == list(reference)
    rho = np.array(reference.pop("rho"), float)
    assert np.array(mine.pop("rho"), float) == pytest.approx(rho, abs=1e-4)
    assert mine == reference


def test_default_model_name_and_quiet(ours):
    Path("folder").mkdir()
    Path("two").rename("folder/two")
    assert ours("train -q folder/two") == (0, "", "")
    assert header("two.model")["label"] == ["1", "-1"]


def test_a_shuffled_precomputed_file_gives_the_same_answers(ours):
    Path("shuffled").write_text("\n".join(Path("real.k").read_text().splitlines()[::-1]))
    for name in ("real.k", "shuffled"):
        ours(f"train -s 3 -t 4 -e 1e-7 {name} m")
        ours(f"predict real.k.t m {name}.out")
    assert np.loadtxt("shuffled.out") == pytest.approx(np.loadtxt("real.k.out"), abs=1e-5)


@pytest.mark.parametrize("line", ["four", "-s 2 two", "-s 3 real", "-t 4 two.k"])
def test_leave_one_out_scores_as_libsvm_does(ours, theirs, line):
    *flags, name = line.split()
    rows = Path(name).read_text().splitlines()[:20]
    Path("few").write_text("\n".join([*rows, rows[0].replace("-1 ", "9 ", 1)]))
    mine, reference = (
        run(f"train -q -e 1e-7 -v 99 {' '.join(flags)} few") for run in (ours, theirs)
    )
    assert figures(mine.out) == pytest.approx(figures(reference.out), rel=1e-4)
    assert re.sub(r"[\d.]+", "", mine.out) == re.sub(r"[\d.]+", "", reference.out)
    assert "more folds than rows" in mine.err
    assert not Path("few.model").exists()


def test_laplace_scale_is_near_libsvms(ours, theirs):
    ours("train -s 3 -b 1 real a"), theirs("train -s 3 -b 1 real b")
    assert float(*header("a")["probA"]) == pytest.approx(float(*header("b")["probA"]), rel=0.2)


def test_one_class_probabilities_rise_in_tenths(ours):
    ours("train -s 2 -b 1 two m"), ours("predict -b 1 two m out")
    assert Path("out").read_text().startswith("label normal outlier\n")
    label, normal, outlier = np.loadtxt("out", skiprows=1).T
    assert np.unique(normal) == pytest.approx([0.001, *np.arange(1, 10) / 10, 0.999])
    assert normal + outlier == pytest.approx(1)
    assert normal[label > 0].min() >= 0.5 >= normal[label < 0].max()


@pytest.mark.parametrize("flags", ["-b 0", "-b 1"])
def test_a_file_of_one_class(ours, theirs, flags):
    Path("one").write_text("3 1:1\n3 1:2\n")
    assert "only one class" in ours(f"train {flags} one a").err
    theirs(f"train {flags} one b")
    assert Path("a").read_text() == Path("b").read_text()
    assert ours(f"predict {flags} one a x").out == theirs(f"predict {flags} one a y").out
    assert Path("x").read_text() == Path("y").read_text()


@pytest.mark.parametrize("rows", ["1 2000000000:1\n2 7:1\n", "1 0:1\n2 0:3\n", "1\n2\n"])
def test_odd_indices(ours, rows):
    Path("odd").write_text(rows)
    assert ours("train -t 0 odd m").status == ours("predict odd m out").status == 0
    assert Path("out").read_text() == ("1\n2\n" if ":" in rows else "2\n2\n")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "missing"),
        ("-c", "missing"),
        ("-z 1 two", "Unknown option: -z"),
        ("-c10 -q two", "Put a space"),
        ("-c ten two", "ERROR: -c takes a number"),
        ("-c 0 two", "ERROR: C must be"),
        ("-g -1 two", "gamma must be"),
        ("-s 5 two", "-s takes a whole number from 0 to 4"),
        ("-v 1 two", "-v takes a whole number from 2 up"),
        ("-w1 0 two", "weight above 0"),
        ("-w 2 two", "as in -w1 5"),
        ("-s 1 -n 1 four", "specified nu is infeasible"),
        ("absent", "can't open file absent"),
        ("real", "Wrong input format at line 1\n.*For regression, use -s 3"),
        ("-t 4 two", "Wrong input format at line 1\n.*serial number"),
        ("two two", "is also an input"),
        ("two absent/m", "can't open file absent/m"),
    ],
)
def test_mistakes_exit_with_1_and_change_nothing(ours, line, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = ours(f"train {line}")
    assert outcome.status == 1
    assert re.search(message, outcome.err)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_libsvms_grid_script_drives_our_trainer(theirs):
    trainer = shutil.which("widemargin-svm-train", path=Path(sys.executable).parent)
    flags = "-log2c -9,1,10 -log2g -3,-3,1 -gnuplot null -out null two"
    command = [sys.executable, shutil.which("svm-grid"), "-svmtrain", trainer, *flags.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300)
    C, gamma, rate = map(float, done.stdout.splitlines()[-1].split())
    assert (C, gamma) == (2, 0.125)
    assert 70 < rate < 95


def test_the_commands_load_no_heavy_library():
    script = """
import sys
from widemargin.cli.libsvm import predict, scale, train
assert train.main(["two", "m"]) == predict.main(["two", "m", "o"]) == scale.main(["two"]) == 0
assert not {"sklearn", "pandas", "matplotlib"} & sys.modules.keys()
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_nu_need_only_suit_the_whole_file(ours):
    # 7 rows of 40 allow 0.35, but a fold that keeps 5 of them allows 0.3125.
    Path("few").write_text("".join(f"{int(k < 7)} 1:{(k < 7) * 2 + k / 40}\n" for k in range(40)))
    assert ours("train -q -s 1 -n 0.33 -v 5 few").out == "Cross Validation Accuracy = 100%\n"
    refused = ours("train -q -s 1 -n 0.36 -v 5 few")
    assert refused.status == 1
    assert "specified nu is infeasible: the classes allow 0.35." in refused.err


@pytest.mark.parametrize("form", [3, 4])
def test_logs_the_laplace_scale_before_the_last_fit(ours, form):
    lines = ours(f"train -s {form} -b 1 real m").out.splitlines()
    sigma = float(header("m")["probA"][0])
    assert lines[-7:-5] == [
        "Prob. model for test data: target value = predicted value + z,",
        f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma= {sigma:g}",
    ]
    assert not ours(f"train -q -s {form} -b 1 real m").out
