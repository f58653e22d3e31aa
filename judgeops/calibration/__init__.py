"""How far a judge can be trusted: its figures, the gate, the ledger and certificates."""
