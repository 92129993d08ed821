import re
import runpy
from pathlib import Path

from matplotlib.image import imread

ROOT = Path(__file__).parents[2]


def test_the_script_draws_every_picture_in_the_tutorial(tmp_path):
    runpy.run_path(ROOT / "examples/tutorial.py")["main"](tmp_path)
    shown = re.findall(r"\(images/(\w+\.png)\)", (ROOT / "docs/tutorial.md").read_text("utf-8"))
    assert sorted(shown) == sorted(path.name for path in tmp_path.iterdir())
    for name in shown:
        assert imread(tmp_path / name).shape == imread(ROOT / "docs/images" / name).shape
