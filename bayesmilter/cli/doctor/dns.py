"""Checks of the resolver and of the block lists."""

from bayesmilter.checks import block_lists
from bayesmilter.checks.resolver import Resolver
from bayesmilter.cli.doctor.finding import Finding
from bayesmilter.config import Settings
from bayesmilter.errors import DnsError


async def check_dns(settings: Settings) -> list[Finding]:
    proxy, resolver = settings.proxy, Resolver(settings.dns)
    zones = dict.fromkeys(settings.dns.client_lists, block_lists.CLIENT_TEST_POINTS)
    zones |= dict.fromkeys(settings.dns.domain_lists, block_lists.DOMAIN_TEST_POINTS)
    names_clients = proxy and (proxy.mode, proxy.identity) == ("front", "xclient")
    if not (settings.dkim.verify or settings.verifies_spf or zones or names_clients):
        return [Finding("skipped", "DNS", "not needed")]
    try:
        await resolver.records(".", "NS")
    except DnsError as error:
        remedy = "Mend /etc/resolv.conf or dns.servers. Until then DKIM and SPF give no evidence."
        return [Finding("fault", "DNS", str(error), remedy)]
    lists = [await _check_list(resolver, zone, points) for zone, points in zones.items()]
    return [Finding("ok", "DNS", "the resolver answers"), *lists]


async def _check_list(resolver: Resolver, zone: str, test_points: tuple[str, str]) -> Finding:
    """RFC 5782 section 5."""
    name = block_lists.public_name(zone)
    try:
        always, never = [await resolver.records(f"{point}.{zone}", "A") for point in test_points]
    except DnsError:
        problem = "does not answer"
    else:
        errors = [answer for answer in always + never if not block_lists.is_listing(answer)]
        if errors:
            problem = f"answers with the error {errors[0]}"
        elif never:
            problem = "lists everything"
        elif not always:
            problem = "does not list its test point"
        else:
            return Finding("ok", "block list", f"{name} answers its test points rightly")
    remedy = "Check the zone's name and kind. Most lists refuse public resolvers: run your own."
    return Finding("fault", "block list", f"{name} {problem}, so it gives no evidence", remedy)
