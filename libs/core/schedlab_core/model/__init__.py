"""The rules that the engine and every scheduler share: the cluster, fit and run time."""
