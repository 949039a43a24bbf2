"""Detectors and the flags that they raise."""
