"""A run on a platform, through its gateway."""
