from uuid_utils.compat import uuid7

from memoryhub.training import datasets
from memoryhub.training.models import Adapter
from memoryhub.training.recipes import Recipe


def add_adapter(hub):
    """The row that tuning leaves, without its files."""
    dataset = datasets.build(hub.space, uuid7(), Recipe(purpose="evaluator", format="chat"), actor="test")
    return Adapter.objects.create(
        id=uuid7(), space=hub.space, dataset=dataset, base_model="a/b", settings={}, comparison={}, promoted=True
    )
