"""What `schedlab` exports to Python programs."""
