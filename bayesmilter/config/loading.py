"""Reads the TOML file and the environment, and turns any mistake into one line."""

import difflib
import os
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_settings import SettingsError

from bayesmilter.config.settings import Settings
from bayesmilter.config.values import config_folder, read_text
from bayesmilter.errors import ConfigError

SYSTEM_FILE = Path("/etc/bayesmilter/bayesmilter.toml")


def load(path: Path | None) -> Settings:
    """Settings from `path`, else from the system's file, else the defaults with the proxy on."""
    if path is None and SYSTEM_FILE.exists():
        path = SYSTEM_FILE
    tables: dict[str, Any] = {"proxy": {}}
    if path is not None:
        try:
            tables = {key.lower(): value for key, value in tomllib.loads(read_text(path)).items()}
        except tomllib.TOMLDecodeError as error:
            raise ConfigError(f"{path} is not valid TOML: {error}") from None
    _check_environment()
    for key in tables.keys() - Settings.model_fields.keys():
        raise ConfigError(f"{path}: {_unknown(key)}")
    token = config_folder.set(path.absolute().parent if path else Path.cwd())
    try:
        settings = Settings(**tables)
        settings._file = path
        return settings
    except ValidationError as error:
        raise ConfigError(f"{path or 'environment'}: {_explain(error)}") from None
    except SettingsError as error:
        raise ConfigError(f"environment: {error}") from None
    finally:
        config_folder.reset(token)


def known_keys() -> Iterator[str]:
    """Every table and setting, by its dotted name."""
    for name, field in Settings.model_fields.items():
        yield name
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from (f"{name}.{key}" for key in kind.model_fields)


def _unknown(key: str) -> str:
    known = list(known_keys())
    # What a recipient's table can hold is meant for the site, anywhere else.
    known = [name for name in known if key.startswith("recipients") or "recipients." not in name]
    misplaced = [name for name in known if name.split(".")[-1] == key.split(".")[-1]]
    nearest = difflib.get_close_matches(key, misplaced or known, n=1, cutoff=0)[0]
    return f"unknown key {key}; the nearest is {nearest}"


def _explain(error: ValidationError) -> str:
    # Inputs stay out of the message, since one may be a password.
    problems = error.errors(include_input=False)
    problem = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
    problem = next((p for p in problems if "[key]" in p["loc"]), problem)
    path = [part for part in problem["loc"] if isinstance(part, str) and part != "[key]"]
    key = ".".join(path[:2])
    if len(path) > 2 and path[0] == "recipients":
        key = f'recipients."{path[1]}".{".".join(path[2:4])}'
    if problem["type"] == "extra_forbidden":
        return _unknown(key)
    if key == "imap" and problem["type"] == "tuple_type":
        return "write [[imap]], with double brackets, once for each server"
    message = problem["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message


def _check_environment() -> None:
    """Catches a misspelt table, which would otherwise be ignored. Other names are not ours."""
    tables = list(Settings.model_fields)
    for variable in os.environ:
        prefix, _, rest = variable.lower().partition("_")
        table = rest.partition("_")[0]
        if prefix == "bayesmilter" and table not in tables:
            for nearest in difflib.get_close_matches(table, tables, n=1, cutoff=0.8):
                raise ConfigError(f"{variable}: unknown table {table}; the nearest is {nearest}")
