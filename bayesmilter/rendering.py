"""Fills the templates of pages, reports and digests. Every string goes in as inert text."""

import jinja2

from bayesmilter.printable import ago, local_time, printable

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("bayesmilter"),
    autoescape=jinja2.select_autoescape(),
    finalize=lambda value: printable(value) if type(value) is str else value,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {"time": local_time, "ago": ago, "number": "{:,}".format}


def render(name: str, /, **values: object) -> str:
    return _templates.get_template(name).render(values)
