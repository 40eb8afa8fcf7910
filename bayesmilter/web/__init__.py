"""The console, the recipients' pages, the metrics, the health check and `evaluate`'s report."""

from bayesmilter.mail.rendering import Templates

render = Templates(__name__).render
