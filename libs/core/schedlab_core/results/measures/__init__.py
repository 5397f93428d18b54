"""The measures of `summary.csv` and `queues.csv`, a file a subject. docs/model.md defines them."""
