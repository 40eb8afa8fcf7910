"""Learns from what users do in their mailboxes. Nothing here ever changes a mailbox."""
