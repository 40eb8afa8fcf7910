"""The ways in which mail arrives: a protocol each, and one call to screening."""
