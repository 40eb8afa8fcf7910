"""The tag lists of DKIM (RFC 6376 section 3.2)."""

Tags = dict[bytes, bytes]


def read_tags(text: bytes) -> Tags:
    """Raises ValueError for a list that is malformed, or that has a tag twice."""
    tags = {}
    for piece in text.strip().removesuffix(b";").split(b";"):
        name, sign, value = piece.partition(b"=")
        name = name.strip()
        if not (sign and name[:1].isalpha()) or name in tags:
            raise ValueError("a malformed list of tags")
        tags[name] = value.strip()
    return tags
