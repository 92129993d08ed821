"""Time our LIBSVM commands against LIBSVM's own, as whole processes.

python benchmarks/commands.py FOLDER [guide] [train] [predict] [sizes]

FOLDER holds a9a, ijcnn1 and svmguide1 as NAME.train.xz and NAME.test.xz.
LIBSVM's programs must be installed.
"""

import lzma
import re
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import describe_machine

OURS, THEIRS = "widemargin-svm-", "svm-"
GUIDE = {"raw": 66.925, "scaled": 96.15, "tuned": 96.875}  # Hsu, Chang and Lin's Practical Guide


def run(line: str) -> str:
    return subprocess.run(line.split(), capture_output=True, text=True, check=True).stdout


def seconds(line: str) -> float:
    """Give the best of three runs, or of fewer if they are long."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 5:
        began = time.perf_counter()
        run(line)
        times.append(time.perf_counter() - began)
    return min(times)


def race(line: str, target: float = 0) -> bool:
    theirs, ours = seconds(THEIRS + line), seconds(OURS + line)
    goal = f" (target {target}x)" if target else ""
    print(f"{line:44} LIBSVM {theirs:6.2f} s, ours {ours:5.2f} s, {theirs / ours:5.2f}x{goal}")
    return theirs / ours >= target


def guide() -> bool:
    Path("train").write_text(run(f"{OURS}scale -s range svmguide1.train"))
    Path("test").write_text(run(f"{OURS}scale -r range svmguide1.test"))
    steps = [("svmguide1.train", "svmguide1.test"), ("train", "test"), ("-c 2 -g 2 train", "test")]
    misses = []
    for (name, expected), (training, test) in zip(GUIDE.items(), steps, strict=True):
        run(f"{OURS}train {training} model")
        score = float(re.findall(r"= (\S+)%", run(f"{OURS}predict {test} model out"))[0])
        print(f"svmguide1 {name}: {score}% (the guide has {expected}%)")
        misses.append(abs(score - expected))
    return max(misses) <= 0.1


def train() -> bool:
    return race("train a9a.train model", 10)


def predict() -> bool:
    run(f"{OURS}train ijcnn1.train model")
    return race("predict ijcnn1.test model out", 5)


def sizes() -> bool:
    """Show the start-up time, and the size at which our commands draw level."""
    run(f"{OURS}train ijcnn1.train model")
    for source, line, counts in [
        ("a9a.train", "train {} part.model", (100, 4000, 6000)),
        ("ijcnn1.test", "predict {} model out", (100, 2000, 4000)),
        ("ijcnn1.test", "scale {}", (100, 60000, 90000)),
    ]:
        rows = Path(source).read_text().splitlines(keepends=True)
        for count in counts:
            Path(f"{source}.{count}").write_text("".join(rows[:count]))
            race(line.format(f"{source}.{count}"))
    return True


def main(folder: Path, names: list[str]) -> int:
    parts = {part.__name__: part for part in (guide, train, predict, sizes)}
    print(describe_machine())
    with TemporaryDirectory() as scratch, chdir(scratch):
        for name in ("a9a", "ijcnn1", "svmguide1"):
            for file in (f"{name}.train", f"{name}.test"):
                Path(file).write_bytes(lzma.decompress((folder / f"{file}.xz").read_bytes()))
        run(f"{OURS}train svmguide1.train model")  # Compile before anything is timed.
        met = [parts[name]() for name in names or parts]
    return not all(met)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]))
