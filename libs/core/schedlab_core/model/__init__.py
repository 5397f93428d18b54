"""What the engine and the scheduler agree on: records, settings, fit and run time."""
