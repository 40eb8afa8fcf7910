"""The console, the recipients' pages, the metrics and the health check."""

from bayesmilter.web.app import make_app, web_server

__all__ = ["make_app", "web_server"]
