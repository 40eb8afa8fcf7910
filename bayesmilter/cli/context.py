"""What commands share: options, the settings and the database."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from bayesmilter.config import Settings
    from bayesmilter.store import Database

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def group(description: str) -> typer.Typer:
    return typer.Typer(
        help=description,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )


def settings_of(context: typer.Context) -> "Settings":
    from bayesmilter.config import load

    return load(context.obj)


def open_site(context: typer.Context, prepare: bool = True) -> tuple["Database", "Settings"]:
    from bayesmilter.store import Database, migrate

    settings = settings_of(context)
    database = Database(settings.database)
    context.call_on_close(database.close)
    if prepare:
        migrate.prepare(database)
    return database, settings


def actor() -> str:
    """For the log of who did what."""
    return f"command line ({os.environ.get('SUDO_USER') or os.environ.get('USER') or os.getuid()})"
