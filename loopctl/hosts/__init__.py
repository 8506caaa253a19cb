"""What starts runs when no person does."""
