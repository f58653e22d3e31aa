"""What it will cost to certify a good judge, forecast before anyone labels."""
