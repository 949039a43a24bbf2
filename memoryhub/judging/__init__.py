"""Evaluators: asking them about executions, scoring them, and letting one judge new experiences."""
