"""Release 0.1.0 served what it had flagged as a secret, and saw no card numbers. The next scan makes up for that."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("review", "0008_deletion_signal"), ("ledger", "0008_versions")]

    operations = [
        migrations.RunSQL(
            """
            INSERT INTO review_detector (space_id, signal, last_event_id, missed)
            SELECT space.id, 'secret', last.id, jsonb_build_array(jsonb_build_array(0, last.id))
            FROM spaces_space AS space, (SELECT max(id) AS id FROM ledger_event) AS last WHERE last.id IS NOT NULL
            ON CONFLICT (space_id, signal) DO UPDATE SET last_event_id = excluded.last_event_id, missed = excluded.missed
            """,
            migrations.RunSQL.noop,
        )
    ]
