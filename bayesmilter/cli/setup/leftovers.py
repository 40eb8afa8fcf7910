"""Takes out what version 0.1's snippets put in master.cf, some of which overrode main.cf."""

from bayesmilter.cli.setup import sockets
from bayesmilter.cli.setup.postconf import Postconf, address_of, items, options, socket_of
from bayesmilter.config import Settings

_FRONT_OPTIONS = {"smtpd_authorized_xclient_hosts", "smtpd_upstream_proxy_protocol"}


def remove_leftovers(postfix: Postconf, settings: Settings) -> None:
    ports = [settings.junk.release_to.port]
    if settings.proxy:
        ports.append(settings.proxy.upstream.port)
    for service in postfix.services("smtpd"):
        if address_of(service)[1] in ports and _is_old_port(postfix, service):
            remove_service(postfix, service)
        else:
            _remove_milter(postfix, service, settings)
            _remove_filter(postfix, service, settings)


def remove_service(postfix: Postconf, service: str) -> None:
    _drop(postfix, service, *options(postfix.table, service))
    del postfix.table[service]


def _is_old_port(postfix: Postconf, service: str) -> bool:
    own = options(postfix.table, service)
    if postfix.role(service) == "ours" or own.get("local_header_rewrite_clients") != "":
        return False
    if own.keys() & _FRONT_OPTIONS:
        return True
    return own.get("mynetworks") == "127.0.0.1/32" and own.get("smtpd_proxy_filter") == ""


def _remove_milter(postfix: Postconf, service: str, settings: Settings) -> None:
    key = f"{service}/smtpd_milters"
    listed = items(postfix.table.get(key, ""))
    others = [
        milter
        for milter in listed
        if not sockets.is_our_milter(postfix, service, socket_of(milter), settings)
    ]
    if others == listed:
        return
    postfix.table[key] = ",".join(others)
    if not others:
        _drop(postfix, service, "smtpd_milters", "milter_protocol", "milter_default_action")


def _remove_filter(postfix: Postconf, service: str, settings: Settings) -> None:
    own = options(postfix.table, service)
    if sockets.is_our_filter(own.get("smtpd_proxy_filter", ""), settings):
        _drop(postfix, service, "smtpd_proxy_filter", "smtpd_proxy_options")
    if own.get("content_filter", "").startswith("bayesmilter:"):
        _drop(postfix, service, "content_filter", "receive_override_options")
        if "bayesmilter/unix" in postfix.table:
            remove_service(postfix, "bayesmilter/unix")


def _drop(postfix: Postconf, service: str, *names: str) -> None:
    for name in names:
        postfix.table.pop(f"{service}/{name}", None)
