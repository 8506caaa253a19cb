"""`maker: {cli: …}`: someone else's coding agent, in our workspace and under our limits."""
