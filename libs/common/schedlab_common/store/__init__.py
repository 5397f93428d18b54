"""The SQL record of runs. Each function takes a connection, and is run by `Database`."""
