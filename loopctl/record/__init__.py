"""What is remembered: the journal of a run in flight, and receipts and memory in git."""
