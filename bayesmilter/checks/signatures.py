"""Verifies one signature of DKIM's kind (RFC 6376, 8301 and 8463), for DKIM and for ARC."""

import base64
import hashlib
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import dkim
import dkim.util
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import padding, utils
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import load_der_public_key
from dkim.canonicalization import CanonicalizationPolicy

from bayesmilter.checks.body_hash import body_hash
from bayesmilter.mail.message import Parsed, header_start

MAX_HEADER_BYTES = 128 * 1024
MAX_HEADER_LINES = 2000
MAX_SIGNATURE_BYTES = 4096
MAX_SIGNED_FIELDS = 200
KEY_BITS = range(1024, 8193)

Tags = dict[bytes, bytes]
RawField = tuple[bytes, bytes]

_FIELD = re.compile(rb"^([!-9;-~]++[ \t]*+):([^\n]*+\n(?>[ \t][^\n]*+\n)*+)", re.MULTILINE)
_NAME = re.compile(rb"(?=.{1,200}$)[\w-]{1,63}(?:\.[\w-]{1,63})*")
_LONG_GAP = re.compile(rb"\s{40}")
_KEY_TYPES = {b"rsa-sha256": b"rsa", b"ed25519-sha256": b"ed25519"}


class Key(NamedTuple):
    public: RSAPublicKey | Ed25519PublicKey
    kind: bytes
    flags: list[bytes]


class SignedMessage:
    """`texts` looks up a name's TXT records. Malformed input raises any kind of exception."""

    def __init__(self, message: Parsed, texts: Callable[[str], list[bytes]]) -> None:
        header = message.content[header_start(message.content) : message.body]
        if len(header) > MAX_HEADER_BYTES or header.count(b"\n") > MAX_HEADER_LINES:
            raise ValueError("oversized header")
        self.fields: list[RawField] = _FIELD.findall(header)
        self._message = message
        self._texts = texts
        self._body_hashes: dict[bool, tuple[bytes, int]] = {}

    def verify(self, field: RawField, tags: Tags, names: list[bytes]) -> str:
        """The outcome for a signature over the fields with these lower-case names."""
        if not (_NAME.fullmatch(tags[b"d"]) and _NAME.fullmatch(tags[b"s"])):
            return "permerror"
        if len(names) > MAX_SIGNED_FIELDS:
            return "permerror"
        if tags[b"a"] not in _KEY_TYPES:
            return "policy"  # RFC 8301 retires rsa-sha1.
        records = self._texts((b"%s._domainkey.%s" % (tags[b"s"], tags[b"d"])).decode())
        key = _key(next((record for record in records if b"p=" in record), b""))
        if key.kind != _KEY_TYPES[tags[b"a"]]:
            return "permerror"
        if b"y" in key.flags:
            return "neutral"  # RFC 6376 section 3.6.1: mail under a test key counts as unsigned.
        _, at, agent_domain = tags.get(b"i", b"").lower().rpartition(b"@")
        if b"s" in key.flags and at and agent_domain != tags[b"d"].lower():
            return "permerror"
        if b"bh" in tags:
            digest, length = self._body_hash(tags.get(b"c", b"").endswith(b"/relaxed"))
            if b"l" in tags and int(tags[b"l"]) < length:
                return "policy"
            if base64.b64decode(tags[b"bh"]) != digest:
                return "fail"
        digest = self._header_hash(field, tags, names)
        return "pass" if _is_signed(digest, base64.b64decode(tags[b"b"]), key) else "fail"

    def _body_hash(self, relaxed: bool) -> tuple[bytes, int]:
        if relaxed not in self._body_hashes:
            content, _, body = self._message
            self._body_hashes[relaxed] = body_hash(content, body, relaxed)
        return self._body_hashes[relaxed]

    def _header_hash(self, field: RawField, tags: Tags, names: list[bytes]) -> bytes:
        style = CanonicalizationPolicy.from_c_value(tags.get(b"c", b"simple/simple"))
        covered = [each for each in self.fields if each[0].rstrip().lower() in names]
        # Signing From once more than it says makes a second From field break the signature.
        names = names + [b"from"] * (b"from" in names)
        digest = hashlib.sha256()
        dkim.hash_headers(digest, style, style.canonicalize_headers(covered), names, field, tags)
        return digest.digest()


def is_oversized(signature: bytes) -> bool:
    """dkimpy's patterns for a signature backtrack over white space."""
    return len(signature) > MAX_SIGNATURE_BYTES or bool(_LONG_GAP.search(signature))


def listed(value: bytes) -> list[bytes]:
    return [item.strip() for item in value.lower().split(b":")]


def _is_signed(digest: bytes, signature: bytes, key: Key) -> bool:
    try:
        if isinstance(key.public, RSAPublicKey):
            key.public.verify(signature, digest, padding.PKCS1v15(), utils.Prehashed(SHA256()))
        else:
            key.public.verify(signature, digest)
    except InvalidSignature:
        return False
    return True


@lru_cache(maxsize=1000)
def _key(record: bytes) -> Key:
    """RFC 6376 section 3.6.1."""
    tags = dkim.util.parse_tag_value(record) if len(record) <= MAX_SIGNATURE_BYTES else {}
    for_mail = {b"*", b"email"}.intersection(listed(tags.get(b"s", b"*")))
    for_sha256 = b"sha256" in listed(tags.get(b"h", b"sha256"))
    if not (for_mail and for_sha256 and tags.get(b"v", b"DKIM1") == b"DKIM1"):
        raise ValueError("the key is not for this use")
    data, kind = base64.b64decode(tags[b"p"]), tags.get(b"k", b"rsa")
    flags = listed(tags.get(b"t", b""))
    if kind == b"ed25519":
        return Key(Ed25519PublicKey.from_public_bytes(data), kind, flags)
    public = load_der_public_key(data)
    if not isinstance(public, RSAPublicKey) or public.key_size not in KEY_BITS:
        raise ValueError("not an RSA key of a usable size")
    if public.public_numbers().e.bit_length() > 64:
        raise ValueError("oversized exponent")
    return Key(public, kind, flags)
