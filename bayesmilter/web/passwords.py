"""The admin's password, kept as a salted scrypt hash."""

import hashlib
import hmac
import re
import secrets
import unicodedata

from bayesmilter.errors import ConfigError
from bayesmilter.mail.raw import to_bytes

MIN_LENGTH = 8

# No dollar signs, which shells and Compose files would expand.
_FORMAT = re.compile(r"scrypt:([0-9a-f]{32}):([0-9a-f]{64})")


def hash_password(password: str) -> str:
    if len(password) < MIN_LENGTH:
        raise ConfigError(f"a password needs at least {MIN_LENGTH} characters")
    salt = secrets.token_bytes(16)
    return f"scrypt:{salt.hex()}:{_derive(password, salt).hex()}"


def parse_hash(stored: str) -> tuple[bytes, bytes]:
    if not (match := _FORMAT.fullmatch(stored)):
        raise ConfigError("web.password_hash is not a hash; make one with `bayesmilter password`")
    return bytes.fromhex(match[1]), bytes.fromhex(match[2])


def is_right(password: str, stored: str) -> bool:
    salt, expected = parse_hash(stored)
    return hmac.compare_digest(_derive(password, salt), expected)


def _derive(password: str, salt: bytes) -> bytes:
    typed = to_bytes(unicodedata.normalize("NFKC", password))
    return hashlib.scrypt(typed, salt=salt, n=2**14, r=8, p=5, dklen=32)
