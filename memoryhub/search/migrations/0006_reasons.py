from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("recall", "0005_turns")]

    operations = [
        migrations.AddField(
            model_name="retrieval",
            name="reasons",
            field=models.JSONField(
                help_text="Why each result ranked as it did, beside its score and cosine. See `retrieval_log.py`.",
                null=True,
            ),
        ),
    ]
