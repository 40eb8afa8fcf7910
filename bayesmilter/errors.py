"""Failures that an admin can act on. Each message is one line that names the cause."""


class BayesmilterError(Exception):
    """Shown to the admin without a traceback, and never sent to an SMTP client."""


class ConfigError(BayesmilterError):
    """A setting is unknown, malformed, or at odds with another."""


class StoreError(BayesmilterError):
    """The database cannot be reached or used. The same call may work later."""


class RelayError(BayesmilterError):
    """Postfix cannot be reached or broke the dialogue. The same call may work later."""


class DnsError(BayesmilterError):
    """DNS gave no answer either way. The same call may work later."""
