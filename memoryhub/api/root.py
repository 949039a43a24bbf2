from importlib.metadata import version
from typing import Any

from ninja import NinjaAPI, Swagger
from ninja.renderers import BaseRenderer
from pydantic_core import to_json

from memoryhub.api import (
    erasure,
    evaluators,
    exports,
    flags,
    memories,
    problems,
    prunings,
    recall,
    spaces,
    status,
    training,
)

_IN_A_SPACE = "/spaces/{slug}"


class Renderer(BaseRenderer):
    """Django's encoder cuts times to milliseconds, and a time sent back as `as_of` must be the same one."""

    media_type = "application/json"

    def render(self, request: Any, data: Any, *, response_status: int) -> bytes:
        return to_json(data)


class Api(NinjaAPI):
    def get_openapi_schema(self, **options: Any) -> Any:
        """Adds what no view declares: the space in the path, and the form of errors."""
        document = super().get_openapi_schema(**options)
        problem = problems.Problem.model_json_schema(ref_template="#/components/schemas/{model}")
        document["components"]["schemas"] |= problem.pop("$defs") | {"Problem": problem}
        content = {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
        for path, operations in document["paths"].items():
            for operation in operations.values():
                operation["responses"]["default"] = {"description": "A problem", "content": content}
                if f"{_IN_A_SPACE}/" in path:
                    slug = {"in": "path", "name": "slug", "required": True, "schema": {"type": "string"}}
                    operation["parameters"].insert(0, slug)
        return document


api = Api(
    title="memoryhub",
    version=version("memoryhub"),
    description="Make a key with `memoryhub key create`, and send it as `Authorization: Bearer TOKEN`.",
    docs=Swagger(settings={"validatorUrl": None}),  # Its default would send the document's URL to swagger.io.
    renderer=Renderer(),
    urls_namespace="api",
)
for _error, _handler in problems.HANDLERS.items():
    api.add_exception_handler(_error, _handler)
api.add_router("", spaces.router)
for _module in (memories, erasure, recall, flags, prunings, training, evaluators, exports):
    api.add_router(_IN_A_SPACE, _module.router)
api.add_router("", status.router)
