"""The settings that hold for one recipient: the address's, then its domain's, then the site's."""

from typing import NamedTuple

from bayesmilter.config import Settings
from bayesmilter.config.policy import AccessList, AllowList, SpamAction
from bayesmilter.mail.addresses import domain_of, plain
from bayesmilter.types import Action

ROLE_ACCOUNTS = ("postmaster", "abuse")  # RFC 2142


class RecipientPolicy(NamedTuple):
    """`lists` come in pairs of one scope, the narrowest first."""

    user: str
    is_role_account: bool
    lists: list[tuple[AllowList, AccessList]]
    filter: bool
    action: SpamAction
    cost_ratio: float
    reject_score: float | None
    subject_prefix: str
    on_failure: Action


def policy_for(recipient: str, settings: Settings) -> RecipientPolicy:
    user, site = settings.users.canonical(recipient), settings.policy
    untagged = settings.users.untagged(recipient.lower())
    stored, tables = settings.stored_lists, []
    if settings.recipients:
        names = [plain(recipient), plain(untagged), user, domain_of(recipient), domain_of(user)]
        tables = [settings.recipients[n] for n in dict.fromkeys(names) if n in settings.recipients]
    own = [stored[user]] if user and user in stored else []
    lists = [(table.allow, table.deny) for table in own + tables]
    if "" in stored:
        lists.append((stored[""].allow, stored[""].deny))
    policy = RecipientPolicy(
        user=user,
        is_role_account=untagged.partition("@")[0] in ROLE_ACCOUNTS,
        lists=[*lists, (settings.allow, settings.deny)],
        filter=True,
        action=site.action,
        cost_ratio=settings.classifier.cost_ratio,
        reject_score=site.reject_score,
        subject_prefix=site.subject_prefix,
        on_failure=site.on_failure,
    )
    for table in reversed(tables):
        overrides = table.model_fields_set - {"allow", "deny"}
        policy = policy._replace(**{name: getattr(table, name) for name in overrides})
    return policy
