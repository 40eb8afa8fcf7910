"""Several nodes on one database, and several workers in one node."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from bayesmilter.learning import learn, upkeep
from bayesmilter.store import history
from tests.lab.basics import eventually, free_port
from tests.lab.load import Load
from tests.lab.mail import deliver, ham, hold, message, report, spam, train


@pytest.fixture(params=["postgresql", "mariadb"])
def nodes(new_site, request, postfix):
    first, made = train(new_site(request.param)), []
    for _ in range(3):
        tables, _ = postfix.settings("front")
        tables["proxy"]["listen"] = f"127.0.0.1:{free_port()}"
        made.append(new_site(database=first.tables["database"], **tables))
    return made


def test_three_nodes_learn_at_once_and_then_score_alike(nodes, tmp_path):
    def teach(node):
        node.start()
        for _ in range(15):
            learn(node.database, node.settings, [report(ham(), "ham"), report(spam(), "spam")])
            deliver(node.settings.proxy.listen[0].port, ham(), "sink@example.test")
        learn(node.database, node.settings, [report(message("unheard of words"), "spam")])

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(teach, nodes))
    time.sleep(5)
    content = b"Return-Path: <writer@sender.test>\r\n" + message("unheard of meeting", "The probe")
    (probe := tmp_path / "probe").write_bytes(content)
    for node in nodes:
        deliver(node.settings.proxy.listen[0].port, probe.read_bytes(), "sink@example.test")
        node.stop()
        assert "ERROR" not in node.log()
    with nodes[0].database.read() as tx:
        scores = [scan.log_odds for scan in history.search(tx, "probe", "", "", 9)]
    assert scores == [nodes[0].json("classify", probe)["log_odds"]] * 3
    assert upkeep.verify(nodes[0].database, nodes[0].settings) == []


def test_one_node_does_each_job_and_another_takes_over(nodes, postfix, dovecot, user):
    digest = {"sender": "postmaster@example.test", "url": "https://x.test", "every_hours": 1 / 3600}
    for node in nodes:
        node.set(imap=[dovecot.table(user, poll_seconds=0.3)], digest=digest).start()
    client = dovecot.login(user)

    def logged():
        return [[n.log().count(job) for n in nodes] for job in ("feedback from", "sent 1 digest")]

    def ran_digests():
        return [bool(re.search(r"sent \d+ dig", node.log())) for node in nodes]

    def workers_of(round_number):
        """A node logs a job when it has committed it, which is after the mail has arrived."""
        hold(nodes[0], spam(), user)
        client.append("Junk", message(f"round {round_number}"))
        eventually(lambda: all(sum(counts) >= round_number for counts in logged()), 60)
        return logged()

    eventually(lambda: nodes[0].json("status")["accounts"])
    assert workers_of(1) == [[1, 0, 0]] * 2
    assert ran_digests() == [True, False, False]
    nodes[0].kill()
    assert [sorted(counts) for counts in workers_of(2)] == [[0, 1, 1]] * 2
    assert sum(ran_digests()) == 2
    postfix.drain()
    assert len(dovecot.files(user)) == 2
    client.logout()


@pytest.mark.parametrize("setup", ["front", "milter"])
def test_a_dead_worker_is_replaced_and_the_metrics_add_up(
    serve, setup, site, postfix, dovecot, user
):
    port = serve(setup, workers=2, web={"listen": f"127.0.0.1:{free_port()}"})
    supervisor, sent = psutil.Process(site.process.pid), 0
    for restarts, worker in enumerate(supervisor.children(), 1):
        with ThreadPoolExecutor(4) as pool:
            sent += len(
                list(pool.map(lambda _: deliver(port, ham(), "sink@example.test"), range(20)))
            )
        eventually(lambda sent=sent: site.metric('messages_total{verdict="ham"}') == sent)
        worker.kill()
        eventually(lambda restarts=restarts: site.log().count("is ready") == 2 + restarts)
    assert site.metric("scan_seconds_count") == sent
    assert eventually(lambda: site.get("/healthz")[0] == 200)
    with Load(port, [user]) as load:
        load.advance(20)
        workers = supervisor.children()
        site.kill()
        eventually(lambda: not any(w.is_running() and w.status() != "zombie" for w in workers))
    assert load.audit(site, postfix, dovecot)[0] == []


def test_sigterm_stops_every_worker(serve, site):
    serve(workers=2)
    workers = psutil.Process(site.process.pid).children()
    site.stop()
    assert site.process.returncode == 0
    assert [worker.is_running() for worker in workers] == [False, False]
