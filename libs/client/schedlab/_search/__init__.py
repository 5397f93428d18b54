"""`schedlab search`: its experiment, its trials, its folder and what it prints."""
