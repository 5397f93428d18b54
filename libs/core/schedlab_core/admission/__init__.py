"""Counting what a run will take, and refusing it before it does."""
