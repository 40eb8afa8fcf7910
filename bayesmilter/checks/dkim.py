"""Checks each DKIM signature of a message. Malformed input is a result, never an exception."""

import re

import dkim
import dkim.util

from bayesmilter.checks.inquiry import Inquiry
from bayesmilter.checks.signatures import RawField, is_oversized, listed
from bayesmilter.errors import DnsError
from bayesmilter.types import CheckResult

MAX_SIGNATURES = 5

_DOMAIN = re.compile(rb"[\w.-]{1,200}")


def check(inquiry: Inquiry) -> list[CheckResult]:
    """The result of each signature, in order."""
    if not (inquiry.settings.dkim.verify and "dkim-signature" in inquiry.message.fields):
        return []
    try:
        fields = [field for field in inquiry.signed.fields if field[0].lower() == b"dkim-signature"]
    except ValueError:
        return [CheckResult("dkim", "permerror")]
    return [_result(inquiry, field) for field in fields[:MAX_SIGNATURES]]


def _result(inquiry: Inquiry, field: RawField) -> CheckResult:
    domain, outcome = "", "permerror"
    try:
        tags = {} if is_oversized(field[1]) else dkim.util.parse_tag_value(field[1])
        dkim.validate_signature_fields(tags)
        domain = tags[b"d"].decode().lower() if _DOMAIN.fullmatch(tags[b"d"]) else ""
        names = listed(tags[b"h"])
        if b"from" in names:
            outcome = inquiry.signed.verify(field, tags, names)
    except DnsError:
        outcome = "temperror"
    except Exception:  # dkimpy lets IndexError, ValueError and others escape.
        outcome = "permerror"
    return CheckResult("dkim", outcome, domain, outcome == "pass" and inquiry.is_aligned(domain))
