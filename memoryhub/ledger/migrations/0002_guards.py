"""The invariants that a constraint cannot state."""

from django.db import migrations

GUARDS = """
CREATE FUNCTION ledger_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '%', TG_ARGV[0] USING ERRCODE = 'integrity_constraint_violation';
END $$;

CREATE TRIGGER events_stay BEFORE DELETE ON ledger_event
FOR EACH ROW EXECUTE FUNCTION ledger_refuse('An event is never deleted.');

CREATE TRIGGER events_never_change BEFORE UPDATE ON ledger_event FOR EACH ROW
WHEN (to_jsonb(NEW) <> to_jsonb(OLD) AND to_jsonb(NEW) <> to_jsonb(OLD) || '{"reason": null}')
EXECUTE FUNCTION ledger_refuse('An event never changes, except that erasure may blank its reason.');

CREATE TRIGGER content_never_changes
BEFORE UPDATE OF space_id, scope_id, kind, key, value, text, execution, tags, metadata ON ledger_memory FOR EACH ROW
WHEN (
    NEW.state <> 'erased' AND
    (NEW.space_id, NEW.scope_id, NEW.kind, NEW.key, NEW.value, NEW.text, NEW.execution, NEW.tags, NEW.metadata)
    IS DISTINCT FROM
    (OLD.space_id, OLD.scope_id, OLD.kind, OLD.key, OLD.value, OLD.text, OLD.execution, OLD.tags, OLD.metadata)
)
EXECUTE FUNCTION ledger_refuse('The content of a memory never changes. An edit is a new memory.');

CREATE TRIGGER erasure_is_final BEFORE UPDATE OF state ON ledger_memory FOR EACH ROW
WHEN (OLD.state = 'erased' AND NEW.state <> 'erased')
EXECUTE FUNCTION ledger_refuse('An erased memory stays erased.');

CREATE FUNCTION ledger_require_event() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT state FROM ledger_memory WHERE id = NEW.id) IS DISTINCT FROM
       (SELECT after FROM ledger_event WHERE memory_id = NEW.id ORDER BY id DESC LIMIT 1) THEN
        RAISE EXCEPTION 'Memory % changed state without an event.', NEW.id
        USING ERRCODE = 'integrity_constraint_violation';
    END IF;
    RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER creation_has_an_event AFTER INSERT ON ledger_memory
INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION ledger_require_event();

CREATE CONSTRAINT TRIGGER change_has_an_event AFTER UPDATE OF state ON ledger_memory
INITIALLY DEFERRED FOR EACH ROW WHEN (OLD.state <> NEW.state) EXECUTE FUNCTION ledger_require_event();
"""


class Migration(migrations.Migration):
    dependencies = [("ledger", "0001_initial")]
    operations = [migrations.RunSQL([GUARDS], "DROP FUNCTION ledger_refuse, ledger_require_event CASCADE")]
