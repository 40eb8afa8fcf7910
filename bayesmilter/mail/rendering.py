"""Fills the templates of pages, reports and digests. Every string goes in as inert text."""

import jinja2

from bayesmilter.mail.printable import ago, local_time, plural, printable


class Templates:
    """Those in a package's `templates` folder."""

    def __init__(self, package: str) -> None:
        self._jinja = jinja2.Environment(
            loader=jinja2.PackageLoader(package),
            autoescape=jinja2.select_autoescape(),
            finalize=lambda value: printable(value) if type(value) is str else value,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._jinja.filters |= {
            "time": local_time,
            "ago": ago,
            "number": "{:,}".format,
            "counted": plural,
        }

    def render(self, name: str, /, **values: object) -> str:
        return self._jinja.get_template(name).render(values)
