"""Queue orders: a file each, and their registry."""
