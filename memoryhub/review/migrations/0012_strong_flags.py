from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("review", "0011_open_choices")]

    operations = [
        migrations.AddField(
            model_name="flag",
            name="other_spans",
            field=models.JSONField(db_default=[], default=list, help_text="The same, in the other memory."),
        ),
        migrations.AddField(
            model_name="flag",
            name="strong",
            field=models.BooleanField(db_default=False, default=False, help_text="The detector was sure."),
        ),
        migrations.AddField(
            model_name="flag",
            name="checked",
            field=models.BooleanField(db_default=False, default=False, help_text="False if it is from release 0.1.0."),
        ),
        # The next scan compares every stored memory again, and so finds the conflicts that are strong.
        migrations.RunSQL(
            "UPDATE review_detector SET last_event_id = 0, missed = '[]' WHERE signal = 'conflict'",
            migrations.RunSQL.noop,
        ),
    ]
