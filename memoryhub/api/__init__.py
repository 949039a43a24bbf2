"""The HTTP API. A route authorises, parses, and calls one action or query."""
