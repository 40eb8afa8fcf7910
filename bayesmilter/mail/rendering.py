"""Fills the templates of pages, reports and digests. Every string goes in as inert text."""

from functools import cached_property
from typing import TYPE_CHECKING

from bayesmilter.mail.printable import ago, local_time, plural, printable

if TYPE_CHECKING:
    import jinja2


class Templates:
    """Those in a package's `templates` folder. A server that shows none does not load Jinja."""

    def __init__(self, package: str) -> None:
        self._package = package

    def render(self, name: str, /, **values: object) -> str:
        return self._jinja.get_template(name).render(values)

    @cached_property
    def _jinja(self) -> "jinja2.Environment":
        import jinja2

        jinja = jinja2.Environment(
            loader=jinja2.PackageLoader(self._package),
            autoescape=jinja2.select_autoescape(),
            finalize=lambda value: printable(value) if type(value) is str else value,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        jinja.filters |= {
            "time": local_time,
            "ago": ago,
            "number": "{:,}".format,
            "counted": plural,
        }
        return jinja
