"""`schedlab calibrate`: its trials, the file that it writes, and what it says."""
