"""Long-term memory for agents, and the dashboard where people look after it."""
