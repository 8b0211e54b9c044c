"""Commands that tie the analyses together."""
