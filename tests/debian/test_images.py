"""Builds the Compose site's images with buildah, and runs them with systemd-nspawn.

DEBIAN_BASE names a folder from `debootstrap --variant=minbase bookworm`. It stands for the base
image, and the lab's PostgreSQL for the `db` service, so that no registry is needed.
"""

import json
import os
import ssl
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from imapclient import IMAPClient

from tests.lab import databases
from tests.lab.basics import ROOT, daemon, eventually, is_open, need_root, open_folder, run
from tests.lab.debian import NSPAWN, network_of
from tests.lab.load import Load
from tests.lab.mail import deliver, folder_named_by, message, send

COMPOSE = ROOT / "deploy" / "compose"
ANN, BOB = "ann@example.test", "bob@example.test"
GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"


@pytest.fixture
def folder():
    need_root("buildah")
    with open_folder() as folder:
        yield folder


def buildah(folder, *arguments):
    storage = ("--root", folder / "images", "--runroot", folder / "run", "--storage-driver", "vfs")
    return ["buildah", *storage, *arguments]


def build(folder, services):
    base = run(*buildah(folder, "from", "scratch")).decode().strip()
    run(*buildah(folder, "add", base, folder_named_by("DEBIAN_BASE"), "/"))
    run(*buildah(folder, "commit", base, "docker.io/library/debian:bookworm-slim"))
    options = ["--isolation=chroot", "--pull-never"]
    if certificates := os.environ.get("PIP_CERT"):
        (folder / "pip.conf").write_text("[global]\ncert = /run/pip.crt\n")
        options += [f"-v={certificates}:/run/pip.crt:ro", f"-v={folder}/pip.conf:/etc/pip.conf:ro"]
    for name, service in services.items():
        file = ROOT / service["build"]["dockerfile"]
        run(*buildah(folder, "bud", *options, "-f", file, "-t", name, ROOT))


def container(folder, name, service):
    """Runs an image's own command as its own user, with the secrets that Compose gives it."""
    image = json.loads(run(*buildah(folder, "inspect", "--type=image", name)))["OCIv1"]["config"]
    made = run(*buildah(folder, "from", "--pull-never", name)).decode().strip()
    root = run(*buildah(folder, "mount", made)).decode().strip()
    files = {"hosts": "/etc/hosts", "bayesmilter.toml": "/etc/bayesmilter/bayesmilter.toml"}
    for secret in service["secrets"]:
        files[f"secrets/{secret['source']}"] = f"/run/secrets/{secret['source']}"
    options = [f"--bind-ro={folder}/{outside}:{inside}" for outside, inside in files.items()]
    options += [f"--setenv={variable}" for variable in image.get("Env", [])]
    options += [f"--user={image.get('User', 'root')}", "--resolv-conf=off", f"--machine={name}"]
    command = [*image.get("Entrypoint", []), *image["Cmd"]]
    return daemon([*NSPAWN, "-D", root, *options, *command], folder / f"{name}.log")


def test_the_images_make_a_site_that_bears_fifty_clients(folder):
    text = run("docker-compose", "-f", ROOT / "docker-compose.yml", "config", "--format", "json")
    services = {name: s for name, s in json.loads(text)["services"].items() if "build" in s}
    build(folder, services)
    printed = run(str(COMPOSE / "make-secrets"), ANN, BOB, cwd=folder).decode()
    passwords = dict(map(str.split, printed.splitlines()))
    (folder / "secrets" / "database_password").write_text(databases.PASSWORD)
    (folder / "hosts").write_text(f"127.0.0.1 localhost {' '.join(services)}\n")

    with ExitStack() as stack:
        holder = stack.enter_context(daemon(["unshare", "--net", "sleep", "1d"], folder / "net"))
        eventually(lambda: Path(f"/proc/{holder.pid}/comm").read_text() == "sleep\n")
        stack.enter_context(network_of(holder.pid))
        run("ip", "link", "set", "lo", "up")
        postgresql = stack.enter_context(databases.PostgreSQL(stack.enter_context(open_folder())))
        url = postgresql.new_database().replace(f":{databases.PASSWORD}", "")
        settings = (COMPOSE / "bayesmilter.toml").read_text() + '[dns]\nservers = ["127.0.0.1:9"]\n'
        settings = settings.replace("postgresql://bayesmilter@db:5432/bayesmilter", url)
        (folder / "bayesmilter.toml").write_text(settings)
        stack.callback(lambda: [print(log.read_text()[-2000:]) for log in folder.glob("*.log")])
        for name, port in (("dovecot", 993), ("bayesmilter", 10027), ("postfix", 25)):
            stack.enter_context(container(folder, name, services[name]))
            eventually(lambda port=port: is_open(port), 60)

        assert "Relay access denied" in send(25, message(), "victim@elsewhere.test")
        deliver(25, message(GTUBE), ANN)
        trusting = ssl.create_default_context(cafile=folder / "secrets" / "tls_certificate")
        with IMAPClient("127.0.0.1", 993, ssl_context=trusting) as client:
            client.login(ANN, passwords[ANN])
            eventually(lambda: client.select_folder("Junk")[b"EXISTS"] == 1)

        started = time.monotonic()
        with Load(25, [BOB], senders=50, pause=0) as load:
            load.advance(3000, 300)
        count = len(load.acknowledged)
        print(f"{count} messages in {time.monotonic() - started:.0f} s; refused: {load.refusals}")
        with IMAPClient("127.0.0.1", 993, ssl_context=trusting) as client:
            client.login(BOB, passwords[BOB])
            eventually(lambda: client.folder_status("INBOX")[b"MESSAGES"] >= count, 300)
        eventually(lambda: (folder / "postfix.log").read_text().count("status=sent") > count)
