"""One module for each way of reaching a judge. Each turns a prompt into an `Attempt`."""
