"""Private Postfix, Dovecot, DNS and database servers on loopback, for tests and benchmarks."""
