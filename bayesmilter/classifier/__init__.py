"""From a message to tokens, and from tokens to the odds of spam. Free of I/O."""
