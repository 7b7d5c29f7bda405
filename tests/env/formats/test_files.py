import os
import stat
import sys

import pytest

from gaps_env.formats.files import decode, write_atomically


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_a_name_with_accents_survives_any_encoding(encoding):
    text = 'init_from = "runs/été à Zürich"\n'
    assert decode(text.encode(encoding)) == text


def test_bytes_that_are_no_text_are_refused():
    with pytest.raises(ValueError, match="not text"):
        decode(b"\x89PNG\x81\x8d\x90")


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
