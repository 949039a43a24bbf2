from django.db import models


class RequestCount(models.Model):
    """One histogram bucket of the requests to a route that had one status, summed over all web processes."""

    method = models.CharField()
    route = models.CharField(help_text="The URL's pattern, and never the URL.")
    status = models.SmallIntegerField()
    bucket = models.FloatField(help_text="The least of the histogram's bounds that they were within.")
    requests = models.BigIntegerField()
    seconds = models.FloatField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["method", "route", "status", "bucket"], name="one_count_for_a_bucket")
        ]
