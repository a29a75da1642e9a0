import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from mvda import _atomic
from mvda._atomic import replacing

posix = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")


def test_an_interrupted_write_leaves_the_old_file_and_no_other(tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_an_error_names_the_file_and_not_its_draft(tmp_path):
    with pytest.raises(FileNotFoundError, match="out.csv"), replacing(tmp_path / "no" / "out.csv"):
        pass


@posix
def test_a_link_and_the_permissions_stay(tmp_path):
    path, link = tmp_path / "out", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    with replacing(link) as file:
        file.write(b"new")
    assert link.is_symlink() and path.read_bytes() == b"new"
    assert path.stat().st_mode & 0o777 == 0o600


@posix
def test_a_terminated_write_leaves_the_old_file_and_no_other(tmp_path):
    (path := tmp_path / "out").write_bytes(b"old")
    code = (
        "import runpy, signal, sys\n"
        "with runpy.run_path(sys.argv[1])['replacing'](sys.argv[2]):\n"
        "    signal.raise_signal(signal.SIGTERM)"
    )
    result = subprocess.run([sys.executable, "-c", code, _atomic.__file__, path])
    assert result.returncode == -signal.SIGTERM
    assert path.read_bytes() == b"old" and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("handler", [signal.SIG_DFL, print])
def test_the_handler_of_signals_stays(handler, tmp_path):
    before = signal.signal(signal.SIGTERM, handler)
    with replacing(tmp_path / "out"):
        pass
    assert signal.signal(signal.SIGTERM, before) is handler


@posix
def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_bytes)
        with replacing(pipe) as file:
            file.write(b"new")
    assert received.result() == b"new" and pipe.is_fifo()
