import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

LOADED = """
import sys
from widemargin.cli.app import main
for command in sys.argv[1].split(";"):
    main(command.split())
print(*sorted({"matplotlib", "numba", "numpy", "pandas", "sklearn"} & sys.modules.keys()))
"""


@pytest.mark.parametrize(
    ("command", "libraries"),
    [
        ("--help", ""),
        ("inspect penguins.json", "numba numpy"),
        (
            "evaluate penguins.json penguins.csv;predict penguins.json penguins.csv",
            "numba numpy pandas",
        ),
    ],
)
def test_a_command_imports_only_what_it_needs(run, command, libraries):
    out = subprocess.check_output([sys.executable, "-c", LOADED, command], text=True)
    assert out.splitlines()[-1] == libraries


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("inspect absent.json", "absent.json: No such file"),
        ("predict penguins.csv penguins.json", "penguins.csv is damaged, or is not a widemargin"),
        ("export penguins.json --format onnx -o m.onnx", "categories or dates in 'island', 'sex'"),
        ("train penguins.csv", "--output"),
        ("trian", "train"),
    ],
)
def test_a_mistake_exits_with_a_message(run, command, message):
    result = run(command)
    assert result.status != 0
    assert message in result.err


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_ctrl_c_leaves_no_traceback_and_no_file(run):
    noise = np.random.default_rng(0).normal(size=(20000, 10))
    np.savetxt("t.csv", np.column_stack([noise, np.arange(20000) % 2]), "%.3f", ",")
    command = "-m widemargin train t.csv -o m.json --C 1e6 --gamma 0.1"
    with subprocess.Popen([sys.executable, *command.split()], stderr=subprocess.PIPE) as process:
        try:
            process.stderr.readline()
            time.sleep(2.5)
            process.send_signal(signal.SIGINT)
            assert b"Traceback" not in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 130
    assert not list(Path().glob("*m.json*"))
