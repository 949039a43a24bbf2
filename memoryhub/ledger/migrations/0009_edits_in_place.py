"""Tags and metadata may change, with an event that keeps what they were. A re-promotion is remembered by its key."""

import django.core.serializers.json
from django.db import migrations, models

GUARDS = """
CREATE OR REPLACE TRIGGER events_never_change BEFORE UPDATE ON ledger_event FOR EACH ROW
WHEN (
    to_jsonb(NEW) <> to_jsonb(OLD) AND to_jsonb(NEW) <> to_jsonb(OLD) || '{"reason": null}'
    AND to_jsonb(NEW) <> to_jsonb(OLD) || '{"replaced": null}'
)
EXECUTE FUNCTION ledger_refuse('An event never changes, except that erasure may blank its reason and what it replaced.');

CREATE OR REPLACE TRIGGER content_never_changes
BEFORE UPDATE OF space_id, scope_id, kind, key, value, text, execution ON ledger_memory FOR EACH ROW
WHEN (
    NEW.state <> 'erased' AND
    (NEW.space_id, NEW.scope_id, NEW.kind, NEW.key, NEW.value, NEW.text, NEW.execution)
    IS DISTINCT FROM (OLD.space_id, OLD.scope_id, OLD.kind, OLD.key, OLD.value, OLD.text, OLD.execution)
)
EXECUTE FUNCTION ledger_refuse('The content of a memory never changes. An edit is a new memory.');

CREATE FUNCTION ledger_require_old_labels() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM ledger_event WHERE memory_id = NEW.id AND at = NEW.changed_at AND replaced IS NOT NULL) THEN
        RAISE EXCEPTION 'The tags or metadata of memory % changed without an event.', NEW.id
        USING ERRCODE = 'integrity_constraint_violation';
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER new_labels_have_an_event BEFORE UPDATE OF tags, metadata ON ledger_memory FOR EACH ROW
WHEN (NEW.state <> 'erased' AND (NEW.tags, NEW.metadata) IS DISTINCT FROM (OLD.tags, OLD.metadata))
EXECUTE FUNCTION ledger_require_old_labels();
"""

PRESENT_CHOICES = """
UPDATE ledger_memory AS memory SET chosen_at = active_since
WHERE state = 'active' AND ruled AND key IS NOT NULL
AND EXISTS (SELECT FROM ledger_event WHERE memory_id = memory.id AND cause = 'repromoted' AND at = active_since)
"""


class Migration(migrations.Migration):
    dependencies = [("ledger", "0008_versions")]

    operations = [
        migrations.AddField(
            model_name="event",
            name="replaced",
            field=models.JSONField(
                encoder=django.core.serializers.json.DjangoJSONEncoder,
                help_text="For an edit in place, the fields that it changed, as they were.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="memory",
            name="chosen_at",
            field=models.DateTimeField(
                help_text="When a person last re-promoted a version of its chain. Each holder passes it on.", null=True
            ),
        ),
        migrations.RunSQL([GUARDS], "DROP FUNCTION ledger_require_old_labels CASCADE"),
        migrations.RunSQL(PRESENT_CHOICES, migrations.RunSQL.noop),
    ]
