"""Knowledge of mail: parsing, MIME, text, our header fields, and mailbox files."""
