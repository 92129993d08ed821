import signal
import subprocess
import sys

import pytest

from widemargin.io.atomic import check_outputs, replacing


def test_a_failure_leaves_the_old_file_and_no_draft(tmp_path):
    (path := tmp_path / "m.json").write_text("old")

    def write():
        with replacing(path) as stream:
            stream.write(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("m.json", "old")]


def test_keeps_links_and_permissions(tmp_path):
    (path := tmp_path / "m.json").touch(0o600)
    (link := tmp_path / "latest").symlink_to(path)
    with replacing(link) as stream:
        stream.write(b"new")
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )


def test_checking_a_path_leaves_nothing_behind(tmp_path):
    check_outputs([str(tmp_path / "m.json")], [])
    assert not list(tmp_path.iterdir())
    with pytest.raises(FileNotFoundError, match=r"absent/m\.json"):
        check_outputs([str(tmp_path / "absent" / "m.json")], [])
    with pytest.raises(IsADirectoryError):
        check_outputs([str(tmp_path)], [])


TERMINATED = """
import itertools, os, signal, sys
from widemargin.io.atomic import Transaction

steps, replace = itertools.count(), os.replace

def step(*paths):
    if paths:
        replace(*paths)
    if next(steps) == int(sys.argv[1]):
        signal.raise_signal(signal.SIGTERM)

os.replace = step
with Transaction() as files:
    for name in "ab":
        files.open(name).write(b"new")
    step()
    files.commit()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
@pytest.mark.parametrize(("step", "text"), [*enumerate(["old", "old", "old", "new"])])
def test_sigterm_leaves_both_files_old_or_both_new(step, text, tmp_path):
    for name in "ab":
        (tmp_path / name).write_text("old")
    done = subprocess.run([sys.executable, "-c", TERMINATED, str(step)], cwd=tmp_path, check=False)
    assert done.returncode == -signal.SIGTERM
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a": text, "b": text}


def test_signal_handlers_are_left_as_they_were(tmp_path):
    before = signal.getsignal(signal.SIGTERM)
    with replacing(tmp_path / "m"):
        pass
    assert signal.getsignal(signal.SIGTERM) == before
