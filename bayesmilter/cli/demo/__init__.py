"""The real proxy and console, on a temporary database, with made-up mail."""
