from django.db import migrations

FILL = """
UPDATE training_example AS example SET scope_id = coalesce(
    (SELECT scope_id FROM ledger_memory WHERE id = example.memory_id),
    (SELECT max(scope_id) FROM recall_scoperetrieval WHERE retrieval_id = example.retrieval_id)
);
UPDATE training_row AS member SET
    task_print = coalesce((SELECT task_print FROM training_example WHERE id = member.example_id), md5(line)),
    label = line::json #>> '{messages, 2, content}' LIKE 'yes%'
"""


class Migration(migrations.Migration):
    dependencies = [("training", "0002_evaluators"), ("recall", "0001_initial")]
    operations = [migrations.RunSQL([FILL], migrations.RunSQL.noop)]
