import os
import stat
import sys

import pytest

from gaps_env.formats.files import decode, write_atomically


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_a_name_with_accents_survives_any_encoding(encoding):
    text = 'init_from = "runs/été à Zürich"\n'
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("text", ["", "# эксперимент\nsteps = 5\n", "# 実験\n", "7♥8♠\n"])
def test_utf_8_is_never_taken_for_anything_else(text):
    assert decode(text.encode()) == text


def test_a_file_that_someone_is_reading_is_replaced_once_they_finish(tmp_path, monkeypatch):
    replace, refusals = os.replace, [PermissionError(13, "Access is denied")] * 3

    def as_on_windows(new, old):
        if refusals:
            raise refusals.pop()
        replace(new, old)

    monkeypatch.setattr(os, "replace", as_on_windows)
    write_atomically(tmp_path / "checkpoint", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and named pipes")
def test_a_link_or_a_pipe_is_written_through_and_never_replaced(tmp_path):
    (tmp_path / "link").symlink_to("file")
    write_atomically(tmp_path / "link", "name-\udcff")  # as from a file's name in another encoding
    assert (tmp_path / "file").read_text() == r"name-\udcff"
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(tmp_path / "pipe", "rows")
        assert reader.read() == b"rows"
    assert stat.S_ISFIFO((tmp_path / "pipe").stat().st_mode)
