"""The command line. Each module is light to import; a command imports what it needs when run."""
