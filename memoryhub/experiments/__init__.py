"""Scripted agents that use the real hub: the demo, and the experiments of `memoryhub simulate`."""
