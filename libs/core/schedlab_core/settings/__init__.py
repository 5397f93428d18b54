"""The sections of an experiment that rule a trial once its nodes and tasks are drawn."""
