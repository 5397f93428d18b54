"""From Slurm's exports and an experiment's what-ifs to the `Site` that the scheduler is told of."""
