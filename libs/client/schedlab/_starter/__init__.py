"""The experiment that `schedlab init` writes for a user's own files."""
