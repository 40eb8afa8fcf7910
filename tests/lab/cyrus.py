"""Cyrus IMAP, with the same users, folders and master login as the lab's Dovecot.

Debian's cyrus-imapd cannot be installed beside dovecot-imapd, so it may be unpacked instead:
`apt-get download cyrus-imapd && dpkg -x cyrus-imapd_*.deb /opt/cyrus-imapd`.
"""

import itertools
import shutil
from contextlib import contextmanager
from pathlib import Path

from imapclient import IMAPClient

from tests.lab.basics import MissingError, daemon, eventually, free_port, is_open, need_root, run

PROGRAMS = [Path(root, "usr/lib/cyrus/bin") for root in ("/", "/opt/cyrus-imapd")]
SETTINGS = """
configdirectory: {folder}/state
defaultpartition: default
partition-default: {folder}/mail
servername: mx.example.test
virtdomains: userid
defaultdomain: mx.example.test
unixhierarchysep: no
altnamespace: yes
admins: admin
proxyservers: bayes
allowplaintext: yes
failedloginpause: 0
sasl_mech_list: PLAIN
sasl_pwcheck_method: auxprop
sasl_auxprop_plugin: sasldb
sasl_sasldb_path: {folder}/sasldb
"""
SERVICES = """
SERVICES {{
  imap cmd="{imapd} -C {folder}/imapd.conf" listen="127.0.0.1:{imap}" proto="tcp4" prefork=2
}}
"""


def _program(name):
    for folder in PROGRAMS:
        if (folder / name).exists():
            return folder / name
    raise MissingError(f"Cyrus's {name} is not installed; see tests/lab/cyrus.py")


class Cyrus:
    def __init__(self, folder):
        self.folder, self.imap, self.imapd = folder, free_port(), _program("imapd")
        self._numbers = itertools.count()
        (folder / "imapd.conf").write_text(SETTINGS.format(**vars(self)))
        (folder / "cyrus.conf").write_text(SERVICES.format(**vars(self)))
        for name in ("state/db", "state/socket", "mail"):
            (folder / name).mkdir(parents=True)
        self._set_password("admin@mx.example.test", "pw")
        self._set_password("bayes@mx.example.test", "masterpw")
        for path in [folder, *folder.rglob("*")]:
            shutil.chown(path, "cyrus")

    def _set_password(self, user, password):
        name, realm = user.split("@")
        options = "-p", "-c", "-f", self.folder / "sasldb", "-u", realm
        run("saslpasswd2", *options, name, input=password.encode())

    def new_user(self):
        user = f"c{next(self._numbers)}@example.test"
        self._set_password(user, "pw")
        with self.login("admin") as admin:
            admin.create_folder(f"user.{user}")
        with self.login(user) as client:
            for name in ("Junk", "Trash"):
                assert client._imap._simple_command("CREATE", name, f"(USE (\\{name}))")[0] == "OK"
        return user

    def login(self, user):
        client = IMAPClient("127.0.0.1", self.imap, ssl=False, timeout=60)
        client.login(user, "pw")
        return client

    def table(self, *users, **changes):
        """An [[imap]] table for these users."""
        login = {"master_user": "bayes", "password": "masterpw", "users": list(users)}
        return {"host": "127.0.0.1", "port": self.imap, "security": "none", **login, **changes}


@contextmanager
def cyrus(folder):
    need_root("The lab's Cyrus")
    master, server = _program("master"), Cyrus(folder)
    files = "-C", folder / "imapd.conf", "-M", folder / "cyrus.conf", "-p", folder / "pid"
    with daemon([str(master), *files], folder / "output"):
        eventually(lambda: is_open(server.imap))
        yield server
