"""Unpacks compressed files, a piece at a time. Dovecot keeps their names, so the bytes decide."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from io import BufferedIOBase, BufferedReader

import lz4.block
import lz4.frame
import zstandard

Unpacker = Callable[[BufferedReader], Iterator[bytes]]

_DOVECOT_LZ4 = b"Dovecot-LZ4\x0d\x2a\x9b\xc5"
_MAX_LZ4_BLOCK = 1024 * 1024
_ZSTD_STEP = 1024
"""So much input unpacks to 32 MB at most."""

_DAMAGE = (
    *(EOFError, RuntimeError, zlib.error, lzma.LZMAError),
    *(lz4.block.LZ4BlockError, zstandard.ZstdError),
)


def is_compressed(file: BufferedReader) -> bool:
    return _unpacker(file) is not None


def unpacked(file: BufferedReader) -> Iterator[bytes]:
    """Raises OSError if the file is cut or damaged."""
    unpack = _unpacker(file)
    if not unpack:
        raise OSError("it is not compressed")
    try:
        yield from unpack(file)
    except _DAMAGE as error:
        raise OSError(f"cut or damaged: {error}") from None


def _unpacker(file: BufferedReader) -> Unpacker | None:
    head = file.peek(len(_DOVECOT_LZ4))
    for magic, unpack in _FORMATS.items():
        if re.match(magic, head):
            return unpack
    return None


def _stream(source: BufferedIOBase) -> Iterator[bytes]:
    with source:
        while piece := source.read(256 * 1024):
            yield piece


def _zstd(file: BufferedReader) -> Iterator[bytes]:
    """The library's own reader takes a cut file for a whole one."""
    decompressor = zstandard.ZstdDecompressor()
    frame, rest = decompressor.decompressobj(), b""
    while data := rest or file.read(_ZSTD_STEP):
        if frame.eof:
            frame = decompressor.decompressobj()
        yield frame.decompress(data)
        rest = frame.unused_data
    if not frame.eof:
        raise EOFError("it ends inside a frame")


def _dovecot_lz4(file: BufferedReader) -> Iterator[bytes]:
    """After the magic comes the largest block's size, then each block with its length in front."""
    file.read(len(_DOVECOT_LZ4))
    largest = min(int.from_bytes(file.read(4)), _MAX_LZ4_BLOCK)
    while prefix := file.read(4):
        length = int.from_bytes(prefix)
        block = file.read(min(length, 2 * _MAX_LZ4_BLOCK))
        if len(prefix) < 4 or len(block) < length:
            raise EOFError("it ends inside a block")
        yield lz4.block.decompress(block, uncompressed_size=largest)


_FORMATS: dict[bytes, Unpacker] = {
    rb"\x1f\x8b": lambda file: _stream(gzip.GzipFile(fileobj=file)),
    rb"BZh[1-9]1AY&SY": lambda file: _stream(bz2.BZ2File(file)),
    rb"\xfd7zXZ\x00": lambda file: _stream(lzma.LZMAFile(file)),  # noqa: SIM115
    rb"\x04\x22\x4d\x18": lambda file: _stream(lz4.frame.LZ4FrameFile(file)),
    rb"\x28\xb5\x2f\xfd": _zstd,
    re.escape(_DOVECOT_LZ4): _dovecot_lz4,
}
