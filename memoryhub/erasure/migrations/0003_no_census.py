"""Pages count for themselves, so the stored figures go, with the jobs that counted them."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("curation", "0002_erased_names_and_import_mentions"), ("jobs", "0005_webhook")]

    operations = [
        migrations.DeleteModel("Census"),
        migrations.RunSQL("DELETE FROM jobs_job WHERE kind = 'census'", migrations.RunSQL.noop),
    ]
