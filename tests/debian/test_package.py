"""The README's way in, and the package's life, in each root that DEBIAN_ROOTS names.

`make-root` makes one. Separate several with colons.
"""

import json
import os
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from imapclient import IMAPClient

from tests.lab.basics import ROOT, MissingError, eventually, is_open, run
from tests.lab.debian import booted, build_package
from tests.lab.mail import as_sent, corpus, deliver, field, ham, message_id, send, spam

# What an admin had before: postscreen, OpenDKIM in the chroot, and Sieve rules of their own.
ESTABLISHED = """
postconf -M 'smtp/inet=smtp inet n - y - 1 postscreen' 'smtpd/pass=smtpd pass - - y - - smtpd'
postconf 'postscreen_access_list = cidr:{{127.0.0.3 reject}}' 'postscreen_denylist_action = enforce'
postconf 'postscreen_greet_wait = 1s' 'home_mailbox = Maildir/'
postconf 'smtpd_milters = unix:/opendkim/socket' 'non_smtpd_milters = $smtpd_milters'
install -d -o opendkim /var/spool/postfix/opendkim
printf '%s\\n' 'UserID opendkim' 'UMask 000' 'Mode v' 'SoftwareHeader yes' 'TestDNSData csl:a=b' \
  'PidFile /run/opendkim/opendkim.pid' 'Socket local:/var/spool/postfix/opendkim/socket' \
  >/etc/opendkim.conf
cd /etc/dovecot
echo 'require "imap4flags"; addflag "theirs";' >theirs.sieve
if dovecot --version | grep -q '^2.3'; then
  printf '%s\\n' 'mail_location = maildir:~/Maildir' \
    'plugin {' 'sieve_before = /etc/dovecot/theirs.sieve' '}' >local.conf
else
  printf '%s\\n' 'mail_driver = maildir' 'mail_path = ~/Maildir' 'mail_inbox_path =' \
    'sieve_script theirs {' 'type = before' 'path = /etc/dovecot/theirs.sieve' '}' >local.conf
fi
sievec theirs.sieve
systemctl restart opendkim dovecot
postfix reload
"""
NEXT_MIGRATION = """
from alembic import op
revision, down_revision = "9000", "{}"
def upgrade():
    op.execute("CREATE TABLE of_the_next_version (id INTEGER)")
"""
ANN, CONFIGURATION = "ann@example.test", "tar -c /etc/postfix/m*.cf /etc/dovecot | tar -xO | cksum"


@pytest.fixture(scope="module", params=os.environ.get("DEBIAN_ROOTS", "").split(os.pathsep))
def root(request):
    if not request.param:
        raise MissingError("DEBIAN_ROOTS is not set; see docs/development.md")
    return request.param


@pytest.fixture(scope="module")
def package(root, tmp_path_factory):
    return build_package(root, tmp_path_factory.mktemp("package"))


@pytest.fixture
def machine(root, package):
    with booted(root) as machine:
        (machine.root / "root" / "dist").mkdir()
        shutil.copy(package, machine.root / "root" / "dist")
        machine.run("useradd --create-home ann; echo ann:pw | chpasswd")
        eventually(lambda: is_open(25) and is_open(143))
        yield machine
        print(machine.log()[-8000:])


def follow_the_readme(machine, messages):
    """Runs its commands, less those that fetch and build, with `messages` as the mail to learn."""
    for number, (label, content) in enumerate(messages):
        folder = machine.root / "srv" / "Maildir" / (".Junk" if label == "spam" else "")
        for name in ("cur", "new", "tmp"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / "cur" / str(number)).write_bytes(content)
    section = (ROOT / "README.md").read_text().partition("## Filter your own mail")[2]
    commands = re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1].partition("make deb\n")[2]
    commands = commands.replace("~ann/Maildir", "/srv/Maildir")
    commands = re.sub(r"(?m)^(apt install|bayesmilter setup)", r"\1 --yes", commands)
    started = time.monotonic()
    print(machine.run(f"cd /root\n{commands}"), f"That took {time.monotonic() - started:.0f} s.")


def made_up():
    return [each for _ in range(220) for each in (("ham", ham()), ("spam", spam()))]


def status(machine):
    return json.loads(machine.run("bayesmilter status --json"))


def login():
    client = IMAPClient("127.0.0.1", ssl=False, timeout=60)
    client.login("ann", "pw")
    return client


def arrived(client, folder, content):
    """Waits for a message. Returns its UID."""

    def found():
        client.select_folder(folder)
        return client.search(["HEADER", "Message-ID", message_id(content)])

    return eventually(found)[0]


def files_and_learns(machine, good, bad):
    """Returns the good message as it was delivered, and its flags."""
    before = status(machine)
    deliver(25, good, ANN)
    deliver(25, bad, ANN)
    with login() as client:
        assert "Junk" in [name for _, _, name in client.list_sub_folders()]
        client.move([arrived(client, "Junk", bad)], "INBOX")
        eventually(lambda: status(machine)["ham"] == before["ham"] + 1)
        number = arrived(client, "INBOX", good)
        got = client.fetch([number], ["BODY.PEEK[]", "FLAGS"])[number]
        client.move([number], "Junk")
        eventually(lambda: status(machine)["spam"] == before["spam"] + 1)
    return got[b"BODY[]"], got[b"FLAGS"]


def test_three_commands_on_stock_servers(machine):
    follow_the_readme(machine, made_up())
    files_and_learns(machine, ham(), spam())
    assert machine.run("bayesmilter setup").endswith("Nothing to change.\n")
    assert "OK      Postfix calls us" in machine.attempt("bayesmilter doctor").stdout
    assert machine.attempt("runuser -u ann -- touch /var/spool/bayesmilter/spam.x").returncode
    machine.run("echo 'Subject: from cron' | sendmail root")
    eventually(lambda: machine.attempt("grep 'from cron' /var/mail/root").stdout)


def test_real_mail_on_a_site_with_postscreen_another_milter_and_sieve(machine):
    machine.run(ESTABLISHED)
    messages = [(label, as_sent(path)) for label, path in corpus()[:1600]]
    follow_the_readme(machine, messages[:1500])
    unseen = {"ham": [], "spam": []}
    for label, content in messages[1500:]:
        unseen[label].append(content)
    # No name server answers there, so each message waits for its checks to time out.
    with ThreadPoolExecutor(20) as senders:
        list(senders.map(lambda each: deliver(25, each[1], ANN), messages[1500:]))
    eventually(lambda: not machine.run("postqueue -j"))
    junk = [file.read_bytes() for file in machine.root.glob("home/ann/Maildir/.Junk/???/*")]
    print(f"{len(junk)} in Junk, of {len(unseen['spam'])} spam and {len(unseen['ham'])} ham")
    assert len(unseen["spam"]) / 2 < len(junk) <= len(unseen["spam"])
    # New to the filter, and as clear a case as one that it has junked.
    again = re.sub(rb"(?mi)^Message-ID: <", b"Message-ID: <again.", junk[0].replace(b"\n", b"\r\n"))
    good = re.sub(rb"(?mi)^Message-ID: <", b"Message-ID: <again.", unseen["ham"][0])
    got, flags = files_and_learns(machine, good, re.sub(rb"(?m)^Delivered-To:.*\n", b"", again))
    assert field(got, "DKIM-Filter")
    assert b"theirs" in flags
    assert send(25, ham(), ANN, source="127.0.0.3").startswith("550 5.3.2")


def test_data_survives_an_upgrade_and_mail_flows_after_removal(machine, package, tmp_path):
    before = machine.run(CONFIGURATION)
    follow_the_readme(machine, made_up())
    machine.run("echo '# mine' >>/etc/bayesmilter/bayesmilter.toml")
    next_version(package, tmp_path / "tree", machine.root / "root" / "next.deb")
    assert "The schema is now 9000" in machine.run("apt install --yes /root/next.deb")
    assert status(machine)["spam"] == 220
    assert "# mine" in machine.run("cat /etc/bayesmilter/bayesmilter.toml")
    eventually(lambda: is_open(10027))
    files_and_learns(machine, ham(), spam())

    machine.run("apt remove --yes bayesmilter")
    assert machine.run(CONFIGURATION) == before
    assert not is_open(10027)
    assert not (machine.root / "usr" / "lib" / "bayesmilter").exists()
    deliver(25, content := spam(), ANN)
    with login() as client:
        arrived(client, "INBOX", content)
    machine.run("apt purge --yes bayesmilter; test ! -e /etc/bayesmilter")
    machine.run("apt install --yes /root/next.deb; systemctl is-active bayesmilter")
    assert status(machine)["spam"] == 221


def next_version(package, tree, file):
    """The same package, with a higher version and one more migration."""
    run("dpkg-deb", "--raw-extract", package, tree)
    run("sed", "-i", "s/^Version: .*/Version: 9000/", tree / "DEBIAN" / "control")
    (store,) = tree.glob("usr/lib/bayesmilter/lib/*/site-packages/bayesmilter/store")
    schema = (store / "schema" / "__init__.py").read_text()
    revision = re.search(r'(?m)^REVISION = "(\w+)"', schema)
    (store / "schema" / "__init__.py").write_text(schema.replace(revision[0], 'REVISION = "9000"'))
    (store / "migrations/versions/9000_next.py").write_text(NEXT_MIGRATION.format(revision[1]))
    run("dpkg-deb", "-Znone", "--build", tree, file)
