"""A Postfix as it is before bayesmilter comes: postscreen, OpenDKIM and a content filter."""

from contextlib import contextmanager

from tests.lab.basics import daemon, eventually, free_port, is_open, need_root, program, run
from tests.lab.postfix import MAIN, SERVICES, Postfix, running

BLOCKED = "127.0.0.3"
"""postscreen turns this client away."""

# Beside its filters, it has settings for sending mail that would break a careless transport.
MORE_MAIN = """
postscreen_access_list = cidr:{{{{{blocked} reject}}}}
postscreen_denylist_action = enforce
postscreen_greet_wait = 1s
smtpd_milters = unix:/opendkim/socket
non_smtpd_milters = $smtpd_milters
milter_default_action = accept
milter_protocol = 2
content_filter = scan:[127.0.0.1]:{scanned}
receive_override_options = no_address_mappings
header_checks = regexp:{{{{/^Subject:/ PREPEND X-Header-Check: ran}}}}
recipient_bcc_maps = regexp:{{{{/^u[0-9]+@/ archive@elsewhere.test}}}}
smtp_bind_address = 127.0.0.4
smtp_tls_wrappermode = yes
smtp_tls_security_level = encrypt
smtp_header_checks = regexp:{{{{/^Subject:/ PREPEND X-Outgoing: yes}}}}
"""
MORE_MASTER = """
# The site's own services.
127.0.0.1:{public} inet n - y - 1 postscreen
smtpd pass - - y - - smtpd
  -o smtpd_banner=mx.example.test/own-option
127.0.0.1:{submission} inet n - y - - smtpd
  -o smtpd_sasl_auth_enable=yes
  -o smtpd_sasl_type=dovecot
  -o smtpd_sasl_path=private/auth
  -o smtpd_relay_restrictions=permit_sasl_authenticated,reject
scan unix - - n - 4 smtp
  -o smtp_bind_address=
  -o smtp_tls_wrappermode=no
  -o smtp_tls_security_level=none
  -o smtp_header_checks=$site_filter
127.0.0.1:{scanned} inet n - y - - smtpd
  -o content_filter=
  -o receive_override_options=no_header_body_checks,no_milters
pickup unix n - n 60 1 pickup
"""
OPENDKIM = """
Background no
Socket local:{folder}/queue/opendkim/socket
UMask 000
Domain example.test
Selector site
KeyFile {folder}/site.key
RequireSafeKeys no
Canonicalization relaxed/relaxed
TestDNSData file:{folder}/keys
SoftwareHeader yes
On-BadSignature reject
"""


class Established(Postfix):
    """OpenDKIM refuses a bad signature, and so stands for a virus scanner too."""

    def __init__(self, folder, dovecot):
        self.folder, self.etc = folder, folder / "etc"
        self.ports = {name: free_port() for name in ("public", "submission", "scanned")}
        self.own = {name: free_port() for name in ("milter", "proxy", "upstream", "release")}
        self.main = MAIN.format(folder=folder, lmtp=dovecot.lmtp if dovecot else 9)
        self.main += MORE_MAIN.format(blocked=BLOCKED, **self.ports)
        self.main += "site_filter = regexp:{{/^Subject:/ PREPEND X-Site-Filter: ran}}\n"
        self.master = SERVICES + MORE_MASTER.format(**self.ports)
        self.configure(self.main, self.master)

    def start(self):
        run("postfix", "-c", self.etc, "start")
        eventually(lambda: is_open(self.ports["scanned"]))

    def texts(self):
        return {file.name: file.read_text() for file in self.etc.iterdir()}

    def settings(self, setup):
        """bayesmilter's tables for a set-up."""
        own = {name: f"127.0.0.1:{port}" for name, port in self.own.items()}
        tables = {"junk": {"release_to": own["release"]}}
        if setup == "milter":
            tables["milter"] = {"listen": own["milter"]}
        elif setup == "front":
            public = f"127.0.0.1:{self.ports['public']}"
            tables["proxy"] = {"listen": public, "upstream": own["upstream"], "identity": "proxy"}
        else:
            tables["proxy"] = {
                "listen": own["proxy"],
                "upstream": own["upstream"],
                "mode": "filter",
            }
        return tables


@contextmanager
def established(folder, dovecot, signer):
    program("postfix")
    need_root("Postfix")
    server = Established(folder, dovecot)
    (folder / "queue" / "opendkim").mkdir()
    (folder / "site.key").write_bytes(run("openssl", "genrsa", "2048"))
    (folder / "keys").write_text(f"rsa._domainkey.sender.test {signer.records['rsa']}\n")
    (folder / "opendkim.conf").write_text(OPENDKIM.format(folder=folder))
    run("postfix", "-c", server.etc, "check")
    # The chrooted smtpd reaches Dovecot's socket by a second name.
    (folder / "queue" / "private" / "auth").hardlink_to(dovecot.folder / "run" / "auth-postfix")
    with daemon(["opendkim", "-f", "-x", folder / "opendkim.conf"], folder / "opendkim.log"):
        eventually((folder / "queue" / "opendkim" / "socket").exists)
        with running(server):
            yield server
