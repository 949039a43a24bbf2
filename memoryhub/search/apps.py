from django.apps import AppConfig


class SearchConfig(AppConfig):
    name = "memoryhub.search"
    label = "recall"  # Stored databases and backups name its tables and migrations by this.
