"""`help` on each public name lists its parameters, and gives an example that runs."""

import doctest
import inspect
import re
from importlib import import_module

import matplotlib
import matplotlib.pyplot as plt
import pytest

MODULES = ["", ".kernels", ".solvers", ".optimize", ".plot", ".report"]
PUBLIC = {
    f"widemargin{module}.{name}": thing
    for module in MODULES
    for name in import_module(f"widemargin{module}").__all__
    if callable(thing := getattr(import_module(f"widemargin{module}"), name))
}


@pytest.mark.parametrize("name", PUBLIC)
def test_every_parameter_is_listed(name):
    thing = PUBLIC[name]
    section = re.search(r"^Parameters\n-+\n(.*?)\n\n\w+\n-+$", inspect.getdoc(thing), re.S | re.M)
    headings = re.findall(r"^\S[^:\n]*", section[1], re.M) if section else []
    listed = set(re.findall(r"\w+", " ".join(headings)))
    assert listed == set(inspect.signature(thing).parameters)


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    thing = PUBLIC[name]
    names = dict(vars(inspect.getmodule(thing)))
    example = doctest.DocTestParser().get_doctest(thing.__doc__, names, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    plt.close("all")
    assert attempted
    assert not failed
