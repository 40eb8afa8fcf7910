"""Maildirs that Dovecot compressed, and mboxes that an admin did."""

import bz2
import lzma
import random

import pytest

from bayesmilter.mail.mailboxes import Finder, contents, files
from tests.lab.basics import run
from tests.lab.mail import message, spam

SEPARATOR = b"From writer@sender.test Mon Apr  1 10:00:00 2030\n"


def read(*paths):
    skipped = []
    with Finder(skipped.append) as finder:
        return [content for _, content in contents(finder.find(paths), skipped.append)], skipped


@pytest.mark.parametrize("method", ["gz", "bz2", "zstd", "lz4"])
def test_what_dovecot_compressed_is_read_and_a_cut_file_is_named(dovecot, user, method, tmp_path):
    content = message(random.Random(0).randbytes(90_000).hex("\n", 30)).replace(b"\r\n", b"\n")
    options = ["-o", "mail_plugins=zlib", "-o", f"plugin/zlib_save={method}"]
    run("doveadm", "-c", dovecot.config, *options, "save", "-u", user, input=content)
    (file,) = dovecot.files(user)
    assert len(file.read_bytes()) != len(content)
    assert read(dovecot.maildir(user)) == ([content], [])
    (tmp_path / "cur").mkdir()
    (tmp_path / "cur" / "cut").write_bytes(file.read_bytes()[:-500])
    found, (skipped,) = read(tmp_path)
    assert (found, "cut or damaged" in skipped) == ([], True)


def test_a_compressed_mbox_is_split(tmp_path):
    half = SEPARATOR + spam().replace(b"\r\n", b"\n") + b"\n"
    for name, packed in {
        "bz2": bz2.compress(2 * half),
        "xz": lzma.compress(2 * half),
        "lz4": run("lz4", "-c", input=2 * half),
        "two-frames.zst": 2 * run("zstd", "-c", input=half),
    }.items():
        (tmp_path / name).write_bytes(packed)
        found, skipped = read(tmp_path / name)
        assert (len(found), skipped) == (2, []), name


def test_a_file_that_unpacks_to_too_much_is_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_MESSAGE_BYTES", 1 << 20)
    (tmp_path / "new").mkdir()
    (tmp_path / "new" / "1").write_bytes(run("zstd", "-c", input=message("a" * 3_000_000)))
    assert read(tmp_path) == ([], [f"{tmp_path}/new/1: larger than 1 MB"])
