"""What every run has, wherever its trials go: its source, its terminal and its last steps."""
