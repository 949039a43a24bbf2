"""The native format: all of a space, as JSON lines that every later version must read. See docs/exporting.md."""
