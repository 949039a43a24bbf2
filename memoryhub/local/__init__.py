"""Embedded PostgreSQL and Redis, and the supervision of processes. Needs no Django."""
