"""The platform from outside: starting it locally, and talking to its gateway."""
