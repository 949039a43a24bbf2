"""What agents and operators find, and the log of what agents were served."""
