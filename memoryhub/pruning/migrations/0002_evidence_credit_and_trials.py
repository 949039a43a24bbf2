from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("pruning", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="pruning",
            name="trial_ended_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="pruning",
            name="trial_halves",
            field=models.JSONField(help_text="With and without, frozen when the trial ends.", null=True),
        ),
        migrations.AddField(
            model_name="pruning",
            name="trial_started_at",
            field=models.DateTimeField(null=True),
        ),
    ]
