"""The model gets a plainer name. Its table keeps the one that it has."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("review", "0009_screen_for_secrets_again")]

    operations = [
        migrations.AlterModelTable("Hearing", "review_hearing"),
        migrations.RenameModel("Hearing", "PendingJudgement"),
    ]
