"""Bytes, CSV, Parquet and workbooks, in and out."""
