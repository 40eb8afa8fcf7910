"""Made-up mail, assembled from model-written sentences. It shows the workings, not the accuracy."""

import random
from collections.abc import Iterator
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate

from bayesmilter.types import Label

USERS = ("sales@example.org", "support@example.org", "accounts@example.org")

_SENDERS: dict[Label, list[str]] = {
    "ham": [
        "Workshop <workshop@example.org>",
        "Front desk <desk@example.org>",
        "Timber yard <orders@timber.example>",
        "Print shop <proofs@print.example>",
        "Library <loans@library.example>",
        "Build server <builds@ci.example>",
    ],
    "spam": [
        "PRIZE DESK <claims@jackpot.example>",
        "Account Security <alert@verify-now.example>",
        "Meds Outlet <deals@pills4u.example>",
        "Crypto Signals <vip@moonshot.example>",
        "Loan Approvals <cash@fast-loans.example>",
        "Luxury Watches <sale@replica.example>",
    ],
}
_SUBJECTS: dict[Label, list[str]] = {
    "ham": [
        "Minutes of the planning meeting",
        "Re: delivery on Thursday",
        "Draft budget for review",
        "Proofs of the spring catalogue",
        "Re: rota for next week",
        "Your loan is due back soon",
        "Nightly build passed",
        "Quote for the oak shelving",
        "Lunch on Friday?",
        "Notes from the site visit",
    ],
    "spam": [
        "YOU HAVE WON! Claim your prize now",
        "Urgent: verify your account today",
        "Cheap meds, no prescription!",
        "Turn $250 into $10,000 this week",
        "Loan APPROVED, no credit check",
        "90% OFF luxury watches",
        "Final notice: unclaimed funds",
        "Act now!!! Offer ends at midnight",
    ],
}
_SENTENCES: dict[Label, list[str]] = {
    "ham": [
        "I have attached the notes from this morning.",
        "Could you check the figures before Thursday?",
        "The van should be with you by ten.",
        "We moved the meeting to the small room upstairs.",
        "Thanks for sending the drawings so quickly.",
        "The second proof fixes the caption on page four.",
        "Let me know if the new dates suit the team.",
        "The oak is in stock, but the hinges take a week.",
        "All tests passed after the patch was merged.",
        "I will be out on Monday and back on Tuesday.",
        "We agreed to review the schedule next month.",
        "The invoice matches the purchase order.",
    ],
    "spam": [
        "Congratulations, you have been selected as our lucky winner!",
        "Click here to claim your cash prize now!",
        "Your account will be suspended unless you verify it.",
        "Send your bank details to release the funds.",
        "Guaranteed profits with absolutely no risk!",
        "Lowest prices online, 100% satisfaction guaranteed!",
        "This exclusive offer expires in 24 hours.",
        "No credit check, instant approval, money today!",
        "Buy one, get three FREE while supplies last!",
        "Earn $5,000 a week from home.",
        "To be removed from this list, click unsubscribe.",
    ],
}

NEW_KIND_SUBJECT = "Listing renewal for the trade directory"
NEW_KIND_TEXT = (
    "Our records show that the entry for your company in the global trade directory lapses soon."
    " Kindly countersign the enclosed renewal form, whereupon a fee of 1,490 euros becomes payable"
    " annually for three years."
)


def compose(sender: str, recipient: str, subject: str, text: str, number: int) -> bytes:
    message = EmailMessage(SMTP)
    message["From"], message["To"], message["Subject"] = sender, recipient, subject
    message["Date"] = formatdate(1_900_000_000 + 600 * number)
    message["Message-ID"] = f"<{number}@{sender.rpartition('@')[2].rstrip('>')}>"
    message.set_content(text)
    return message.as_bytes()


def made_up(label: Label, seed: int = 0) -> Iterator[bytes]:
    """An endless supply, the same for the same seed."""
    chance = random.Random(f"{label} {seed}")
    senders, subjects, sentences = _SENDERS[label], _SUBJECTS[label], _SENTENCES[label]
    while True:
        text = "\n".join(chance.sample(sentences, chance.randint(2, 6)))
        sender, subject = chance.choice(senders), chance.choice(subjects)
        yield compose(sender, chance.choice(USERS), subject, text, chance.randrange(10**5))
