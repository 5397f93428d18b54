"""The scheduler `slurm`. A *bid* is a job in one of its partitions, on that partition's *terms*."""
