"""The routes that Mem0's own `MemoryClient` calls. See docs/mem0.md."""
