"""A scheduler that stops at each choice of task, for a learning agent to make it."""
