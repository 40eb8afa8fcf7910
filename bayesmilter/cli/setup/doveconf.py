"""Dovecot's configuration as `doveconf` reads it, less what `setup` has added."""

import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bayesmilter.cli.setup.programs import ProgramError, run

OUR_FOLDER = "bayesmilter"


@dataclass(frozen=True, slots=True)
class Doveconf:
    file: Path
    version: str
    """2.3 or 2.4."""
    table: dict[str, str]
    """By the path of sections, as in `namespace inbox/mailbox Junk/special_use`."""

    @classmethod
    def read(cls, file: Path | None) -> Self:
        heading = run("doveconf", *(["-c", str(file)] if file else []), "-n").partition("\n")[0]
        match = re.fullmatch(r"# (2\.[34])\b[^:]*: (.+)", heading)
        if not match:
            raise ProgramError(f"setup knows Dovecot 2.3 and 2.4, not {heading.lstrip('# ')}")
        file = Path(match[2]).absolute()
        with tempfile.TemporaryDirectory() as scratch:
            # Ours is included by a relative name, and only if it is there.
            for entry in file.parent.iterdir():
                if entry.name != OUR_FOLDER:
                    os.symlink(entry, Path(scratch, entry.name))
            copy = Path(scratch, file.name)
            copy.unlink()
            shutil.copyfile(file, copy)
            text = run("doveconf", "-c", copy, "-n").replace(scratch, str(file.parent))
        return cls(file, match[1], _parse(text))

    @property
    def folder(self) -> Path:
        return self.file.parent / OUR_FOLDER

    def value(self, name: str) -> str:
        """A top-level setting, or its default."""
        return run("doveconf", "-c", self.file, "-h", name).strip()

    def sieve(self, name: str) -> str:
        return self.table.get(f"plugin/{name}" if self.version == "2.3" else name, "")

    def has_plugin(self, name: str) -> bool:
        return any(Path(self.value("mail_plugin_dir")).glob(f"lib[0-9][0-9]_{name}_plugin.so"))

    def special_folder(self, use: str) -> tuple[str, str]:
        """The section that declares a folder such as Junk, if any, and the folder's full name."""
        declared = []
        for key, value in self.table.items():
            match = re.fullmatch(r"((namespace [^/]+)/mailbox (.+))/special_use", key)
            if match and use.lower() in value.lower():
                prefix = self.table.get(f"{match[2]}/prefix", "")
                declared.append((match[1], prefix + match[3].strip('"')))
        # Of several, the one that users get without making it.
        declared.sort(key=lambda each: self.table.get(f"{each[0]}/auto", "no") == "no")
        return declared[0] if declared else ("", use)


def _parse(text: str) -> dict[str, str]:
    table: dict[str, str] = {}
    sections: list[str] = []
    for line in map(str.strip, text.splitlines()):
        name, equals, value = line.partition(" =")
        if line.startswith("#"):
            continue
        if equals:
            table["/".join([*sections, name])] = value.strip().strip('"')
        elif line.endswith("{"):
            sections.append(line[:-1].strip())
            table.setdefault("/".join(sections), "")
        elif line == "}":
            sections.pop()
    return table
