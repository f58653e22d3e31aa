"""The ways of reaching a judge. Each turns a prompt into an `Attempt`."""
