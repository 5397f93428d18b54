"""Finding the cheapest setting that meets targets. It simulates nothing itself."""
