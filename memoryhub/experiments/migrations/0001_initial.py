import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("spaces", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Simulation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("report", models.JSONField(help_text="An `experiment.Report`, once the run has ended.", null=True)),
                ("spaces", models.ManyToManyField(related_name="simulations", to="spaces.space")),
            ],
        ),
    ]
