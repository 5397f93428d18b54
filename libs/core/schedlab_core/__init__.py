"""The simulation, with no network or database. Private: programs import `schedlab`."""
