"""Node lists and task lists, read from the files that people have."""
