"""Where items come from, and when one that was handled is due again."""
