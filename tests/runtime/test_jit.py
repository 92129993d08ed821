import pytest
from numba.core import caching

from widemargin.runtime import jit


def test_an_unwritable_cache_is_harmless(monkeypatch):
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    assert jit.compiled(lambda x: x + 1)(2) == 3


@pytest.mark.parametrize("terminal", [True, False])
def test_only_a_terminal_is_told_about_compiling(terminal, monkeypatch, capsys):
    def double(x):
        return 2 * x

    double.__module__ = "widemargin.example"
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    monkeypatch.setattr(jit._notice, "said", False)
    assert jit.compiled(double)(2) == 4
    assert ("compiling" in capsys.readouterr().err) == terminal
