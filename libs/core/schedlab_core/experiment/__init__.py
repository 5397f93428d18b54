"""The experiment file, its expansion into trials, and the nodes and tasks of each."""
