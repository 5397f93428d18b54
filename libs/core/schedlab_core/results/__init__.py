"""Measures, tables and the results folder."""
