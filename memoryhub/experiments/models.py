from django.db import models
from django.utils import timezone

from memoryhub.spaces.models import Space


class Simulation(models.Model):
    """One run of an experiment. Each of its arms leaves a space."""

    name = models.CharField()
    created_at = models.DateTimeField(default=timezone.now)
    spaces = models.ManyToManyField(Space, related_name="simulations")
    report = models.JSONField(null=True, help_text="An `experiment.Report`, once the run has ended.")
