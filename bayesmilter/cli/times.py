"""The options that name a time."""

from typing import Annotated

import typer

from bayesmilter.admin.times import WHEN, moment

__all__ = ["Since", "Until", "moment"]

Since = Annotated[str | None, typer.Option(metavar="WHEN", help=WHEN)]
Until = Annotated[str | None, typer.Option(metavar="WHEN", help="Likewise.")]
