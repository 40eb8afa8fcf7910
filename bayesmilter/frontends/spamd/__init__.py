"""SpamAssassin's protocol, as spamc and Exim speak it."""
