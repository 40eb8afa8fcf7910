"""A Bayesian spam filter for Postfix."""
