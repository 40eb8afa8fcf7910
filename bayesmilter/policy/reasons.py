"""The code of each rule that can decide, as the headers and the history have it."""

REASONS = {
    "score": "The score decided.",
    "personal": "A personal verdict decided: a recipient has junked or rescued this sender's mail.",
    "outbound": "It is outbound mail, which is never junked.",
    "gtube": "It holds the GTUBE test string, which is always spam.",
    "allow-list": "It matches the allow list.",
    "deny-list": "It matches the deny list.",
    "recipient": "A recipient's own threshold decided.",
    "opt-out": "A recipient's mail is not filtered.",
    "correspondent": "It is from someone whom a user has written to, or answers a user's mail.",
    "dns-failure": "It is from a trusted sender's address, and DNS could not tell if rightly so.",
    "dmarc": "It failed DMARC, and the From domain asks that such mail be refused.",
    "earlier-filter": "The model is untrained, so the verdict of the site's earlier filter stands.",
    "report": "It was sent to a report address.",
    "failure": "It could not be scanned. The log has the cause.",
    "too-large": "It was larger than limits.message_bytes, and was not scanned.",
}
