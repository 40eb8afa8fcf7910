"""One Postfix that runs every set-up in config/postfix at once, each on ports of its own."""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager, suppress

from tests.lab.basics import ROOT, eventually, free_port, is_open, need_root, program, replaced, run

MAIN = """
compatibility_level = 3.6
queue_directory = {folder}/queue
data_directory = {folder}/data
maillog_file = {folder}/postfix.log
maillog_file_prefixes = {folder}
myhostname = mx.example.test
mydestination =
inet_interfaces = 127.0.0.1
inet_protocols = all
mynetworks = 127.0.0.1/32
alias_maps =
alias_database =
default_transport = error:outbound off
relay_transport = error:outbound off
local_transport = error:local off
transport_maps = inline:{{elsewhere.test=discard:, example.com=discard:,
  sink@example.test=discard:}}
smtpd_peername_lookup = no
smtp_dns_support_level = disabled
lmtp_dns_support_level = disabled
virtual_mailbox_domains = example.test
virtual_mailbox_maps = regexp:{folder}/users
virtual_alias_maps = inline:{{postmaster@example.test=role@example.test}}
virtual_transport = lmtp:inet:[127.0.0.1]:{lmtp}
smtpd_recipient_restrictions = check_recipient_access inline:{{kept@example.test=HOLD}}
recipient_delimiter = +
enable_long_queue_ids = yes
in_flow_delay = 0
# Postfix 3.7 can deadlock with its own log server when it warns of this limit under load.
default_process_limit = 500
message_size_limit = 40000000
smtpd_client_connection_count_limit = 0
smtpd_error_sleep_time = 0
minimal_backoff_time = 1s
queue_run_delay = 1s
"""
SERVICES = """
cleanup unix n - n - 0 cleanup
qmgr unix n - n 1 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
flush unix n - n 1000? 0 flush
proxymap unix - - n - - proxymap
showq unix n - n - - showq
error unix - - n - - error
retry unix - - n - - error
discard unix - - n - - discard
lmtp unix - - n - - lmtp
anvil unix - - n - 1 anvil
scache unix - - n - 1 scache
postlog unix-dgram n - n - 1 postlogd
"""


class Postfix:
    """`ports` has Postfix's port for each snippet. `proxy` and `milter` are for bayesmilter."""

    def __init__(self, folder, dovecot):
        self.folder, self.etc = folder, folder / "etc"
        self.proxy, self.milter, self.milter_socket = free_port(), free_port(), folder / "milter"
        self.ports, master = {}, SERVICES
        for name in ("front", "front-proxy-protocol", "reinjection", "release"):
            master += self._snippet(name, name)
        master += self._smtpd("proxy-filter") + self._snippet("proxy-filter")
        master += self._smtpd("content-filter") + self._snippet("content-filter", "content-return")
        # main.cf is shared by all the set-ups here, so only these ports call the milter.
        master += self._smtpd("milter", "-o smtpd_milters=$bayesmilter_milter")
        master += self._smtpd("unix-milter", f"-o smtpd_milters=unix:{self.milter_socket}")
        master += self._snippet("release", "milter-release")
        master += "  -o smtpd_milters=$bayesmilter_milter\n"
        # Set-ups that are wrong, or that have no filter.
        xclient = "-o smtpd_authorized_xclient_hosts=127.0.0.1"
        for name, options in {
            "plain": "",
            "open-relay": f"{xclient} -o mynetworks=0.0.0.0/0",
            "any-recipient": f"{xclient} -o smtpd_reject_unlisted_recipient=no",
            "closed": "-o smtpd_client_restrictions=reject",
            "limited": f"{xclient} -o smtputf8_enable=no -o smtpd_discard_ehlo_keywords=dsn",
            "refusing": f"{xclient} -o smtpd_delay_reject=no"
            " -o smtpd_client_restrictions=permit_mynetworks,reject",
            "ipv4-only": f"{xclient} -o inet_protocols=ipv4",
            "impatient": f"{xclient} -o smtpd_timeout=1s",
        }.items():
            master += self._smtpd(name, options)
        main = MAIN.format(folder=folder, lmtp=dovecot.lmtp if dovecot else 9)
        main += self._snippet("milter")
        if dovecot:
            main += "smtpd_sasl_auth_enable = yes\nsmtpd_sasl_type = dovecot\n"
            main += f"smtpd_sasl_path = {dovecot.folder}/run/auth-postfix\n"
        self.configure(main, master)

    def configure(self, main, master):
        for name in ("etc", "queue", "data"):
            (self.folder / name).mkdir(exist_ok=True)
        shutil.chown(self.folder / "data", "postfix")
        (self.folder / "users").write_text(
            r"/^(u[0-9]+|role|sink|kept)(\+.*)?@example\.test$/ OK" + "\n"
        )
        for name, text in (("main.cf", main), ("master.cf", master)):
            (self.etc / name).write_text(text)
            os.utime(self.etc / name, (0, 0))  # Postfix waits for a new file to settle.

    def _smtpd(self, name, options=""):
        self.ports[name] = free_port()
        return f"127.0.0.1:{self.ports[name]} inet n - n - - smtpd {options}\n"

    def _snippet(self, file, name=None):
        text = (ROOT / "config" / "postfix" / f"{file}.cf").read_text()
        if name:
            self.ports[name] = port = free_port()
            text = re.sub(r"(?m)^127.0.0.1:1002[68] inet", f"127.0.0.1:{port} inet", text)
        return replaced(text, {":10025": f":{self.proxy}", ":10027": f":{self.milter}"})

    def start(self):
        # After an abort, the old processes can still be changing the queue that `start` checks.
        command = [program("postfix"), "-c", self.etc, "start"]
        eventually(lambda: subprocess.run(command, capture_output=True).returncode == 0)
        eventually(lambda: is_open(self.ports["release"]))

    def stop(self, how="stop"):
        run("postfix", "-c", self.etc, how)

    def log(self):
        return (self.folder / "postfix.log").read_text(errors="replace")

    def queue(self):
        return [json.loads(line) for line in run("postqueue", "-c", self.etc, "-j").splitlines()]

    def held_message(self, queue_id):
        """Reads a queue file's records, which is far quicker than running postcat."""
        file = self.folder / "queue" / "hold" / queue_id
        data, position, pieces = file.read_bytes(), 0, []
        while data[position] != ord("X"):
            kind, length, shift = chr(data[position]), 0, 0
            while position := position + 1:
                length, shift = length | (data[position] & 127) << shift, shift + 7
                if data[position] < 128:
                    break
            if kind in "NL":
                pieces.append(data[position + 1 : position + 1 + length] + b"\n" * (kind == "N"))
            position += 1 + length
        return b"".join(pieces)

    def drain(self, seconds=120):
        eventually(lambda: not self.queue(), seconds)

    def settings(self, setup):
        """bayesmilter's tables for a set-up, and the port that senders use."""
        tables = {"junk": {"release_to": f"127.0.0.1:{self.ports['release']}"}}
        listen = f"127.0.0.1:{self.proxy}"
        if setup.endswith("milter"):
            unix = setup == "unix-milter"
            tables["milter"] = {
                "listen": f"unix:{self.milter_socket}" if unix else f"127.0.0.1:{self.milter}"
            }
        elif setup.endswith("filter"):
            back = "reinjection" if setup == "proxy-filter" else "content-return"
            upstream = f"127.0.0.1:{self.ports[back]}"
            tables["proxy"] = {"listen": listen, "upstream": upstream, "mode": "filter"}
        else:
            tables["proxy"] = {"listen": listen, "upstream": f"127.0.0.1:{self.ports[setup]}"}
            if setup == "front-proxy-protocol":
                tables["proxy"]["identity"] = "proxy"
            return tables, self.proxy
        return tables, self.ports[setup]


@contextmanager
def postfix(folder, dovecot=None, logging=True):
    program("postfix")
    need_root("Postfix")
    server = Postfix(folder, dovecot)
    if not logging:
        run("postconf", "-c", server.etc, "maillog_file=")
    with running(server):
        yield server


@contextmanager
def running(server):
    server.start()
    try:
        yield
    finally:
        with suppress(AssertionError):
            server.stop()
