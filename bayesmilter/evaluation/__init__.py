"""Measures the filter on labelled mail, with a model of its own that lives only in memory."""
