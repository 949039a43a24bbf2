"""e5 and nomic models now get their prefixes, so the vectors that they made without them are made again.

Until a worker has done that, such a space goes on without prefixes, so that its queries match its stored vectors.
"""

import re
from typing import Any

from django.db import migrations

GAINS_PREFIXES = re.compile(r"(?<![a-z0-9])e5[-_](?!.*instruct)(small|base|large)|nomic[-_]embed[-_]text")


def gains_prefixes(embedder: dict[str, Any]) -> bool:
    return bool(GAINS_PREFIXES.search(embedder.get("model", "").lower()))


def make_vectors_again(apps: Any, schema_editor: Any) -> None:
    changes, entries = apps.get_model("index", "Reembedding").objects, apps.get_model("index", "Entry").objects
    for space in apps.get_model("spaces", "Space").objects.all():
        change = changes.filter(space=space).first()
        chosen, is_switched = (change or space).stored_embedder, bool(change and change.switched)
        total = entries.filter(scope__space=space).count()
        if not total:
            continue
        space.vectors_lack_prefixes = gains_prefixes(space.stored_embedder) and not is_switched
        if gains_prefixes(chosen):
            changes.filter(space=space).delete()  # With the vectors that it had staged.
            change = changes.create(space=space, stored_embedder=chosen, total=total, switched=is_switched)
            if is_switched:  # Its old vectors are partly gone, so there is no whole set to serve meanwhile.
                space.generation = change.pk
        space.save()


class Migration(migrations.Migration):
    dependencies = [("index", "0007_room_for_updates"), ("spaces", "0005_service_health")]

    operations = [migrations.RunPython(make_vectors_again, migrations.RunPython.noop)]
