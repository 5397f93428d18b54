"""The clock and the truth of a trial."""
