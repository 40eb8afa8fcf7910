"""Finds the host that handed a message to the site, behind the relays that the admin trusts."""

from bayesmilter.config.policy import Policy
from bayesmilter.config.values import within
from bayesmilter.mail.hops import client_in
from bayesmilter.types import Client

MAX_HOPS = 20
THIS_HOST = ("127.0.0.1", "::1")


def origin_of(client: Client, received: list[str], policy: Policy) -> Client:
    if client.authenticated or not within(client.address, policy.trusted_relays):
        return client
    for value in received[:MAX_HOPS]:
        earlier = client_in(value)
        if not earlier:
            break
        # A relay's own users are not ours.
        client = earlier._replace(authenticated=False)
        if client.address not in THIS_HOST and not within(client.address, policy.trusted_relays):
            break
    return client
