"""Ports, folders, programs and waiting."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).parents[2]
SEARCH_PATH = os.pathsep.join(
    [os.environ["PATH"], "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
)


class MissingError(Exception):
    """This machine lacks something that the lab needs."""


def program(name):
    if path := shutil.which(name, path=SEARCH_PATH):
        return path
    raise MissingError(f"{name} is not installed")


def need_root(what):
    if os.geteuid():
        raise MissingError(f"{what} needs root")


def run(name, *arguments, **options):
    done = subprocess.run([program(name), *map(str, arguments)], capture_output=True, **options)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout


def _reserved_ports():
    """Blocks that no other test process has, so that a port stays free across a restart.

    They lie below the range that the kernel gives to clients.
    """
    with ExitStack() as claims:
        for first in range(12000, 32000, 200):
            claim = claims.enter_context(socket.socket(socket.AF_UNIX))
            with suppress(OSError):
                claim.bind(f"\0bayesmilter-lab-{first}")
                yield from range(first, first + 200)


_ports = _reserved_ports()


def free_port():
    for port in _ports:
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        return port
    raise RuntimeError("no free port")


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def eventually(check, seconds=30):
    """The first true value of `check`."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.03)
    return value


@contextmanager
def open_folder():
    """A temporary folder that the servers' own users can enter."""
    with tempfile.TemporaryDirectory(prefix="lab", ignore_cleanup_errors=True) as name:
        os.chmod(name, 0o755)
        yield Path(name)


@contextmanager
def daemon(arguments, log, **options):
    with log.open("ab") as output:
        process = subprocess.Popen(
            [program(arguments[0]), *map(str, arguments[1:])],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            **options,
        )
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(40)
        except subprocess.TimeoutExpired:
            process.kill()


def replaced(text, changes):
    for old, new in changes.items():
        text = text.replace(old, str(new))
    return text


def certificate(folder, days=30, name="tls"):
    """A self-signed certificate for loopback, and its key. Negative days make it expired."""
    pem, key = folder / f"{name}.pem", folder / f"{name}.key"
    request = run(
        *("openssl", "req", "-new", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"),
        *(
            "-nodes",
            "-subj",
            f"/CN={name}",
            "-addext",
            "subjectAltName=IP:127.0.0.1",
            "-keyout",
            key,
        ),
    )
    run(
        *("openssl", "x509", "-req", "-signkey", key, "-days", days, "-out", pem),
        *("-copy_extensions", "copy"),
        input=request,
    )
    return pem, key
