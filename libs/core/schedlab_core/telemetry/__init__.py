"""Modelled telemetry: a pure function of a trial's tables, settings and seed."""
