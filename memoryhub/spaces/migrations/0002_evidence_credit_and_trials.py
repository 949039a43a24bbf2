from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("spaces", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="space",
            name="trial_id",
            field=models.UUIDField(help_text="The pruning on trial. Here, so that a search need not ask.", null=True),
        ),
    ]
