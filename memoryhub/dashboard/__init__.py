"""The operator's pages. A view authorises, parses, and calls one action or query."""
