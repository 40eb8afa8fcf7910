"""Kills bayesmilter 100 times under 20,000 messages, and counts what is lost or doubled."""

import random
import time
from contextlib import ExitStack, closing

from benchmarks.measuring import table
from tests.lab.basics import open_folder
from tests.lab.dovecot import dovecot
from tests.lab.load import Load
from tests.lab.mail import train
from tests.lab.postfix import postfix
from tests.lab.site import Site

KILLS, MESSAGES = 50, 10_000
"""In each of the two set-ups."""


def run(setup):
    chance = random.Random(0)
    with ExitStack() as stack:
        folders = [stack.enter_context(open_folder()) for _ in range(3)]
        store = stack.enter_context(dovecot(folders[0]))
        mta = stack.enter_context(postfix(folders[1], store))
        tables, port = mta.settings(setup)
        site = stack.enter_context(closing(Site(folders[2], **tables, policy={"action": "divert"})))
        train(site).start()
        with Load(port, [store.new_user(), store.new_user()], senders=8, pause=0) as load:
            for _ in range(KILLS):
                load.advance(MESSAGES // KILLS)
                time.sleep(chance.uniform(0, 0.05))
                site.kill()
                site.start()
        lost, doubled = load.audit(site, mta, store)
    acknowledged = len(load.acknowledged)
    return setup, KILLS, acknowledged, 2 * acknowledged, len(lost), doubled, load.refusals["5"]


if __name__ == "__main__":
    heads = ["Set-up", "Kills", "Messages", "Copies promised", "Lost", "Duplicates", "5xx replies"]
    table(heads, map(run, ("front", "milter")))
