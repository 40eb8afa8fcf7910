"""Tokens for what stands beside the text: where on a host a link leads, and pictures' captions."""

from bayesmilter.classifier.features.header import Family
from bayesmilter.classifier.features.words import normalise, words
from bayesmilter.mail.view import View

MAX_PATHS = 10
MAX_ALT_WORDS = 20


def detail_tokens(view: View) -> list[Family]:
    # On a host that anybody may publish on, the first step of the path names the publisher.
    paths = [f"{link.host}/{link.folder}" for link in view.links[:100] if link.folder.isprintable()]
    captions = " ".join([text[:200] for _, page in view.shown for text in page.alt_texts[:30]])
    return [
        ("url.path:", [path for path in dict.fromkeys(paths) if path[-1] != "/"][:MAX_PATHS]),
        ("alt:", words(normalise(captions).text, MAX_ALT_WORDS)),
    ]
