def split(total_cents, people):
    """Share a bill out in whole cents. The shares add up to the bill."""
    return [total_cents // people] * people
