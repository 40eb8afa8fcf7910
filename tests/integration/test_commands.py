"""The commands, on mail as admins have it."""

import codecs
import gzip
import math
import re
import subprocess

import pytest

from bayesmilter.classifier.features import GTUBE
from bayesmilter.mail.mailboxes import Finder
from tests.lab.basics import free_port
from tests.lab.mail import deliver, ham, hold, message, message_id, spam
from tests.lab.site import COMMAND

RULES = ["weighted", "naive", "top-words", "tree", "gaussian"]
SEPARATOR = b"From writer@sender.test Mon Apr  1 10:00:00 2030\n"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def mbox(*messages):
    return b"".join(SEPARATOR + content.replace(b"\r\n", b"\n") + b"\n" for content in messages)


def taught(site):
    status = site.json("status")
    return status["ham"], status["spam"]


def test_a_message_scores_alike_however_it_was_saved(site, tmp_path):
    content = message("The oak is in stock.\n\nFrom here it goes by van.\nGrüße")
    for name, saved in {
        "crlf": content,
        "lf": content.replace(b"\r\n", b"\n"),
        "cr": content.replace(b"\r\n", b"\r"),
        "bom": codecs.BOM_UTF8 + content,
        "utf-16": content.decode().encode("utf-16"),
        "blank": b"\r\n\r\n" + content + b"\r\n",
        "mbox": mbox(content),
        "mbox.gz": gzip.compress(codecs.BOM_UTF8 + mbox(content)),
    }.items():
        write(tmp_path / "mail" / name, saved)
    for name, save in (
        ("cr", lambda m: m.replace(b"\n", b"\r")),
        ("16", lambda m: m.decode().encode("utf-16")),
    ):
        write(tmp_path / "mail" / f"mbox-{name}", save(mbox(content, content)))
    lines = site.lines("classify", tmp_path / "mail")
    assert len(lines) == 12
    assert len({line["log_odds"] for line in lines}) == 1
    assert site.json("train", "--ham", tmp_path / "mail")["ham"] == {
        "learned": 1,
        "corrected": 0,
        "known": 11,
    }


def test_a_maildirs_junk_and_bookkeeping_are_not_ham(tmp_path):
    wanted = ["cur/1:2,S", "new/2", ".Work/cur/3", ".Work.2030/new/4"]
    for name in [*wanted, "tmp/5", ".Junk/cur/6", ".Gel&APY-scht/cur/7", "dovecot-uidlist"]:
        write(tmp_path / name, ham())
    with Finder(lambda _: None) as finder:
        found = finder.labelled([tmp_path], [tmp_path / ".Junk"])
    assert {stored.path for stored in found["ham"]} == {tmp_path / name for name in wanted}
    assert [stored.path.name for stored in found["spam"]] == ["6"]


def test_what_is_not_mail_is_named_and_the_rest_is_learned(new_site, tmp_path):
    site, folder = new_site(), tmp_path / "mail"
    write(folder / "box", mbox(ham(), ham(), ham()))
    for name, junk in {
        "empty": b"",
        "photo.png": b"\x89PNG\r\n",
        "cut.gz": gzip.compress(ham())[:40],
    }.items():
        write(folder / name, junk)
    done = site.attempt("train", "--ham", folder, "--spam", "-", input=mbox(spam(), spam()))
    assert done.returncode == 0
    assert sorted(re.findall(r"skipped \S+/(\S+):", done.stderr.decode())) == [
        "cut.gz",
        "empty",
        "photo.png",
    ]
    assert taught(site) == (3, 2)
    assert "no such file" in site.fails("train", "--ham", folder / "absent")


def test_many_mailboxes_follow_one_option(new_site, tmp_path):
    site, users = new_site(), [tmp_path / "mail" / name for name in "abc"]
    for user in users:
        write(user / "cur" / "1", ham())
        write(user / ".Junk" / "cur" / "1", spam())
    junk = [user / ".Junk" for user in users]
    found = site.json("train", "--spam", *junk, f"--ham={users[0]}", tmp_path / "mail" / "[bc]")
    assert (found["ham"]["learned"], found["spam"]["learned"]) == (3, 3)
    assert "right after --ham or --spam" in site.fails(
        "train", "--spam", junk[0], "--json", users[0]
    )


def test_ham_and_spam_in_separate_runs_give_the_model_of_one_run(new_site, tmp_path):
    good = write(tmp_path / "good", mbox(*[ham() for _ in range(130)]))
    bad = write(tmp_path / "bad", mbox(*[spam() for _ in range(110)]))
    together, apart = new_site(), new_site()
    together.run("train", "--ham", good, "--spam", bad)
    apart.run("train", "--ham", good)
    ham_alone = apart.lines("classify", bad)
    apart.run("train", "--spam", bad)
    assert apart.lines("classify", bad) == together.lines("classify", bad)
    for site in (apart, together):
        site.run("undo", bad)
        assert site.lines("classify", bad) == ham_alone


def test_nothing_but_gtube_is_spam_until_trained(new_site, tmp_path):
    site, files = new_site(), [write(tmp_path / "a", spam()), write(tmp_path / "b", message(GTUBE))]
    assert [line["verdict"] for line in site.lines("classify", *files)] == ["untrained", "spam"]
    assert "Nothing is junked until 200 more ham and 20 more spam" in site.run("status")


def test_undo_by_message_sender_and_time(new_site, tmp_path):
    site = new_site()
    mail = [
        message(author=f"a@{domain}") for domain in ("one.test", "two.test", "three.test", "x.test")
    ]
    site.run("train", "--spam", write(tmp_path / "all", mbox(*mail)))
    assert "say what to undo" in site.fails("undo")
    assert "not a time" in site.fails("undo", "--since", "lately")
    for left, arguments in (
        (4, ["--since", "1h", "--dry-run"]),
        (4, ["--until", "2001-01-01"]),
        (3, [write(tmp_path / "one", mail[0])]),
        (2, ["--sender", "Two.test"]),
        (1, ["--message", message_id(mail[2])]),
        (0, ["--source", "train", "--since", "1d"]),
    ):
        site.run("undo", *arguments)
        assert taught(site) == (0, left)


@pytest.mark.parametrize("rule", RULES)
def test_each_rule_serves_classifies_and_explains_alike(serve, site, dovecot, user, tmp_path, rule):
    site.set(classifier={"rule": rule}).run("db", "rebuild")
    port, bad = serve(), write(tmp_path / "bad", b"Return-Path: <writer@sender.test>\r\n" + spam())
    deliver(port, ham(), user)
    queue_id = deliver(port, bad.read_bytes(), user).split()[-1]
    assert dovecot.messages(user)
    assert dovecot.messages(user, "Junk")
    site.stop()
    (line,), explained = site.lines("classify", bad), site.json("explain", bad)
    assert line["log_odds"] == explained["log_odds"] == site.json("explain", queue_id)["log_odds"]
    assert line["score"] == round(5 + line["log_odds"] - math.log(1000), 1)
    assert set(explained["tokens"][0]) == {"text", "ham", "spam", "evidence"}


def test_mail_cannot_control_the_terminal(site, tmp_path):
    file = write(tmp_path / "a\x1b[2J", message("\x1b[2J", "=?utf-8?q?=1B]0;x=07=E2=80=AE?="))
    site.run("train", "--spam", file)
    (copy,) = hold(site, file.read_bytes() + "\x9b2J".encode(), "a\x1b[2J@example.test")
    for command in (
        *(["explain", file], ["classify", file], ["undo", file], ["explain", copy.scan_id]),
        *(["history"], ["history", "--json"], ["junk", "list"], ["junk", "show", copy.id]),
        ["junk", "delete", copy.id],
    ):
        assert not re.search("[\x1b\x07\x9b\u202e]", site.run(*command))


def test_failures_are_one_line(new_site):
    site = new_site()
    assert "No such command" in site.fails("clasify")
    assert "before the command" in site.fails("status", "--config", "x")
    assert "nor an id" in site.fails("explain", "nothing")
    assert "nothing to serve" in site.fails("serve")
    port = free_port()
    site.set(milter={"listen": f"127.0.0.1:{port}"}).start()
    assert site.attempt("serve").stderr.decode().endswith("Address already in use\n")
    site.stop()
    (site.folder / "site.db").write_bytes(b"not a database" * 100)
    for side_file in site.folder.glob("site.db-*"):
        side_file.unlink()
    assert "not a database" in site.fails("status")


def test_the_demo_shows_a_correction_being_learned(tmp_path):
    done = subprocess.run(
        [*COMMAND, "demo"], capture_output=True, text=True, check=True, cwd=tmp_path
    )
    assert "made-up" in done.stdout
    assert "X-Spam-Flag: YES" in done.stdout
    assert re.findall(r"-> (.+?) +Listing renewal", done.stdout) == ["inbox", "junk queue"]
    assert done.stderr == ""
