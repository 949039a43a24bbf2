"""The Celery app. It is `memoryhub.workers` in a wheel and `workers` in a checkout, so it imports itself relatively."""
