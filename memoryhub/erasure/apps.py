from django.apps import AppConfig


class ErasureConfig(AppConfig):
    name = "memoryhub.erasure"
    label = "curation"  # Stored databases and backups name its tables and migrations by this.
