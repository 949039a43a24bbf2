"""Durable jobs. The row in PostgreSQL is the truth; the Celery message is only a signal to look at it."""
