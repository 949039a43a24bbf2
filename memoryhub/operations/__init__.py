"""Looking after an installation: backups, checks and metrics."""
