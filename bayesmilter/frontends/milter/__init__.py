"""The milter: protocol version 6, as Postfix speaks it."""
