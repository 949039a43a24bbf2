"""The model gets a plainer name. Its table keeps the one that it has."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("ledger", "0009_edits_in_place")]

    operations = [
        migrations.AlterModelTable("Tenure", "ledger_tenure"),
        migrations.RenameModel("Tenure", "EvidenceSummary"),
    ]
