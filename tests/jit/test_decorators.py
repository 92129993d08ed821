import errno
import shutil

import pytest
from numba.core import caching

from widemargin.jit import decorators


def test_an_unwritable_cache_is_harmless(monkeypatch):
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    assert decorators.compiled(lambda x: x + 1)(2) == 3


@pytest.mark.parametrize("terminal", [True, False])
def test_only_a_terminal_is_told_about_compiling(terminal, monkeypatch, capsys):
    def double(x):
        return 2 * x

    double.__module__ = "widemargin.example"
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    monkeypatch.setattr(decorators._notice, "said", False)
    assert decorators.compiled(double)(2) == 4
    assert ("compiling" in capsys.readouterr().err) == terminal


def triple(x):
    return 3 * x


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    return tmp_path


def comes_from_the_cache(number=2):
    function = decorators.compiled(triple)
    assert function(number) == 3 * number
    return bool(function.stats.cache_hits)


def zeroed(content):
    code = content.find(b"ELF") + 64  # A pickle does not notice damage within its bytes.
    return content[:code] + bytes(64) + content[code + 64 :]


@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda content: content[: len(content) // 2], zeroed],
    ids=["emptied", "cut", "zeroed"],
)
def test_a_damaged_cache_costs_one_compile(folder, files, damage):
    assert not comes_from_the_cache()
    for file in folder.rglob(files):
        file.write_bytes(damage(file.read_bytes()))
    assert not comes_from_the_cache()
    assert comes_from_the_cache()


def test_the_code_of_another_signature_is_not_run(folder):
    assert not comes_from_the_cache(2)
    assert not comes_from_the_cache(0.5)
    shutil.copy(*sorted(folder.rglob("*.nbc")))
    assert not comes_from_the_cache(0.5)


@pytest.mark.parametrize("step", ["_save_index", "_save_data"])
def test_a_full_disk_costs_only_the_cache(folder, step, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(caching.IndexDataCacheFile, step, full)
        assert not comes_from_the_cache()
    assert [comes_from_the_cache(), comes_from_the_cache()] == [False, True]
