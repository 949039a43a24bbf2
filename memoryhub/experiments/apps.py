from django.apps import AppConfig


class ExperimentsConfig(AppConfig):
    name = "memoryhub.experiments"
    label = "lab"  # Stored databases and backups name its tables and migrations by this.
