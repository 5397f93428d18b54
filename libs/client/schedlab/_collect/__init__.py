"""`schedlab collect slurm`: a cluster's exports, as `schedlab init` reads them."""
