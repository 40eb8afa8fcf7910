"""`db` and `erase`."""

from pathlib import Path
from typing import Annotated

import typer

from bayesmilter.cli.context import Json, group, open_site
from bayesmilter.cli.output import say, say_json
from bayesmilter.errors import BayesmilterError
from bayesmilter.mail.printable import plural

app = group("Look after the database.")


@app.command()
def upgrade(context: typer.Context) -> None:
    """Create the tables, or bring them up to date."""
    from bayesmilter.learning.upgrade import upgrade
    from bayesmilter.store import schema

    before = upgrade(*open_site(context, prepare=False))
    say(f"The schema is {'already' if before == schema.REVISION else 'now'} {schema.REVISION}.")


@app.command()
def verify(context: typer.Context, as_json: Json = False) -> None:
    """Recount the model from the ledger."""
    from bayesmilter.learning import upkeep

    faults = upkeep.verify(*open_site(context))
    if as_json:
        say_json({"ok": not faults, "faults": faults})
    elif not faults:
        say("The model equals the sum of the ledger.")
    if faults:
        raise BayesmilterError(f"{'; '.join(faults)}: run `bayesmilter db rebuild`")


@app.command()
def rebuild(context: typer.Context) -> None:
    """Learn the ledger again, under the configured rule."""
    from bayesmilter.learning import upkeep

    database, settings = open_site(context)
    count = upkeep.rebuild(database, settings)
    say(f"Rebuilt the {settings.classifier.rule} model from {plural(count, 'message')}.")


@app.command()
def backup(
    context: typer.Context, file: Annotated[Path, typer.Argument(help="A new file.")]
) -> None:
    """Copy everything into one file. The server may be running."""
    from bayesmilter.store.backup import back_up

    back_up(open_site(context)[0], file)
    say(f"Wrote {file}.")


@app.command()
def restore(context: typer.Context, file: Path) -> None:
    """Load a backup into an empty database of any kind."""
    from bayesmilter.store import backup

    database, _ = open_site(context)
    backup.restore(database, file)
    say(f"Restored {file} into {database.name}.")


@app.command()
def prune(context: typer.Context, as_json: Json = False) -> None:
    """Remove what has expired. The server does this every hour."""
    from bayesmilter.learning import upkeep

    _report("Removed", upkeep.tidy(*open_site(context)), as_json)


def erase(context: typer.Context, user: str, as_json: Json = False) -> None:
    """Erase what is stored about a user, their lessons included."""
    from bayesmilter.learning import upkeep

    if not user.strip():
        raise BayesmilterError("name the user")
    database, settings = open_site(context)
    _report(
        "Erased", upkeep.erase(database, settings, settings.users.canonical(user.strip())), as_json
    )


def _report(verb: str, rows: dict[str, int], as_json: bool) -> None:
    if as_json:
        say_json(rows)
    else:
        counts = ", ".join(f"{name} {count}" for name, count in rows.items() if count)
        say(f"{verb} rows: {counts}." if counts else f"{verb} nothing.")
