"""`doctor` against each misconfiguration that it claims to catch."""

import json

import pytest

from tests.lab.basics import certificate, free_port


@pytest.fixture
def sound(site, postfix, dovecot, user):
    pem, key = certificate(site.folder)
    site.set(
        **postfix.settings("front")[0], policy={"action": "divert"}, imap=[dovecot.table(user)]
    )
    return site.set(proxy={"tls_certificate": pem, "tls_key": key})


@pytest.fixture(autouse=True)
def _not_this_hosts_postfix(monkeypatch, tmp_path):
    monkeypatch.setenv("MAIL_CONFIG", str(tmp_path))


def examine(site):
    done = site.attempt("doctor", "--json")
    findings = [json.loads(line) for line in done.stdout.splitlines()]
    faults = [finding for finding in findings if finding["state"] == "fault"]
    assert bool(done.returncode) == bool(faults), done.stderr
    assert all(fault["remedy"] or ": " in fault["detail"] for fault in faults)
    return findings


def faults(site):
    return [finding["check"] for finding in examine(site) if finding["state"] == "fault"]


@pytest.mark.parametrize("setup", ["front", "front-proxy-protocol", "content-filter", "milter"])
def test_a_sound_site_passes_and_no_mail_is_sent(sound, postfix, setup):
    sound.set(**postfix.settings(setup)[0]).start()
    logged = len(postfix.log())
    assert [each["check"] for each in examine(sound) if each["state"] != "ok"] == ["postconf"]
    assert "message-id=" not in postfix.log()[logged:]


@pytest.mark.parametrize(
    ("upstream", "more", "check"),
    [
        ("plain", {}, "XCLIENT"),
        ("front-proxy-protocol", {}, "Postfix"),
        ("front", {"identity": "proxy"}, "Postfix"),
        ("plain", {"mode": "filter"}, "XFORWARD"),
        ("open-relay", {}, "open relay"),
        ("any-recipient", {}, "unknown recipients"),
        ("ipv4-only", {"listen": "[::1]:9"}, "IPv6"),
        (None, {}, "Postfix"),
    ],
)
def test_faults_in_postfix(sound, postfix, upstream, more, check):
    port = postfix.ports.get(upstream) or free_port()
    assert faults(sound.set(proxy={"upstream": f"127.0.0.1:{port}", **more})) == [check]


def test_faults_in_the_release_port(sound, postfix):
    for port in (free_port(), postfix.proxy, postfix.ports["closed"]):
        assert faults(sound.set(junk={"release_to": f"127.0.0.1:{port}"})) == ["release port"]


def test_faults_in_the_certificate(sound):
    _, wrong_key = certificate(sound.folder, name="other")
    certificate(sound.folder, days=3)
    assert "expires in 3 days" in sound.run("doctor")
    certificate(sound.folder, days=-1)
    assert faults(sound) == ["TLS certificate"]
    certificate(sound.folder)
    assert faults(sound.set(proxy={"tls_key": wrong_key})) == ["TLS certificate"]


def test_faults_in_dns_and_imap(sound, dovecot, user):
    sound.set(dns={"servers": [f"127.0.0.1:{free_port()}"], "seconds": 0.5})
    assert faults(sound.set(imap=[dovecot.table(user, password="wrong")])) == ["DNS", "IMAP"]


def test_faults_in_block_lists(site, dns):
    for name, answer in (
        ("2.0.0.127.sound", "127.0.0.2"),
        ("test.domains", "127.0.1.2"),
        ("2.0.0.127.refusing", "127.255.255.254"),
        ("2.0.0.127.wild", "127.0.0.2"),
        ("1.0.0.127.wild", "127.0.0.2"),
    ):
        dns.records[f"{name}.test", "A"] = answer
    zones = [f"{name}.test" for name in ("sound", "refusing", "wild", "absent", "broken")]
    site.set(dns={"client_lists": zones, "domain_lists": ["domains.test"]})
    states = [finding["state"] for finding in examine(site) if finding["check"] == "block list"]
    assert states == ["ok", "fault", "fault", "fault", "fault", "ok"]


def test_faults_in_the_database(new_site, site, mariadb):
    assert faults(new_site()) == ["training"]
    assert faults(new_site(database={"url": f"postgresql://a@127.0.0.1:{free_port()}/a"})) == [
        "database"
    ]
    with site.database.write() as tx:
        tx.exec_driver_sql("UPDATE bayesmilter_version SET version_num = '9999'")
    assert faults(site) == ["database"]
    mariadb.execute("SET GLOBAL innodb_flush_log_at_trx_commit = 0")
    try:
        assert faults(new_site("mariadb")) == ["durability", "training"]
    finally:
        mariadb.execute("SET GLOBAL innodb_flush_log_at_trx_commit = 1")
