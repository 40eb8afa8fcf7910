"""Wiring: sockets, worker processes, background jobs, signals and shutdown."""
