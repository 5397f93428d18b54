"""The engine keeps a trial's clock and its true state, and checks every decision."""
