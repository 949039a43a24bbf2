"""Memories, sightings and events. The only code that changes a memory's state."""
