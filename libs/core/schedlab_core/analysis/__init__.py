"""What a run's trials say when compared: studies, statistics and caveats."""
