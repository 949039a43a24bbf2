from django.apps import AppConfig


class ImportersConfig(AppConfig):
    name = "memoryhub.importers"
    label = "exchange"  # Stored databases and backups name its tables and migrations by this.
