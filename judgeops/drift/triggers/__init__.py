"""The tests that a drift check runs, each of which can open an incident."""
