"""Scripted agents that drive the real product."""
