"""The OpenAPI document: Ninja's, with what no view declares, and with the schemas made afresh.

Ninja files each schema under its class's name. So two classes of one name overwrite each other, as do the two forms
of a class that is both sent and answered with.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any, get_type_hints

from ninja import Router
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode

from memoryhub.api import problems

IN_A_SPACE = "/spaces/{slug}"

_REFERENCE = "#/components/schemas/{model}"
_NAMES = {
    "Cue": "KeywordRequest",
    "Input": "Empty",
    "Report": "Outcome",
    "Result": "WriteEffect",
    "Status": "JobStatus",
    "Summary": "PruningSummary",
    "TaskReport": "TaskOutcome",
}
"""For the classes whose names say too little outside their modules."""
_PATCHES = ("Revision", "EvaluatorPatch")
"""What these leave out stays as it is, so a generated client must not fill in defaults."""


class _Schemas(GenerateJsonSchema):
    def normalize_name(self, name: str) -> str:
        if name.startswith("Listing["):
            return "Or".join(word for word in re.findall(r"\w+", name)[1:] if word != "Union") + "List"
        return super().normalize_name(_NAMES.get(name, name))

    def field_is_required(self, field: Any, total: bool) -> bool:
        return self.mode == "serialization" or super().field_is_required(field, total)

    def default_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"]) if self.mode == "serialization" else super().default_schema(schema)

    def tuple_schema(self, schema: Any) -> dict[str, Any]:
        """An interval is a plain list of two numbers, since many tools misread `prefixItems`."""
        made = super().tuple_schema(schema)
        if all(part == made["prefixItems"][0] for part in made["prefixItems"]):
            made["items"] = made.pop("prefixItems")[0]
        return made

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def file_answer(*media_types: str) -> dict[str, Any]:
    """The `openapi_extra` of a route that answers with something other than JSON."""
    content = {media_type: {"schema": {"type": "string"}} for media_type in media_types}
    return {"responses": {200: {"description": "OK", "content": content}}}


def completed(document: dict[str, Any], routers: Iterable[Router]) -> dict[str, Any]:
    shapes = [*_shapes(routers), (("", "default"), problems.Problem)]
    modes: dict[bool, JsonSchemaMode] = {True: "validation", False: "serialization"}
    found, definitions = TypeAdapter.json_schemas(
        [(place, modes[place[1] == "body"], TypeAdapter(shape)) for place, shape in shapes],
        ref_template=_REFERENCE,
        schema_generator=_Schemas,
    )
    schemas = {place: schema for (place, _), schema in found.items()}
    document["components"]["schemas"] = components = definitions["$defs"]
    for component in components.values():
        component.pop("title", None)
    for name in _PATCHES:
        for field in components[name]["properties"].values():
            field.pop("default", None)
    problem = {"description": "A problem", "content": {problems.MEDIA_TYPE: {"schema": schemas["", "default"]}}}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            for part, holder in {"body": operation.get("requestBody"), **operation["responses"]}.items():
                if schema := schemas.get((operation["operationId"], part)):
                    holder["content"] = {"application/json": {"schema": schema}}
            operation["responses"]["default"] = problem
            if f"{IN_A_SPACE}/" in path:
                slug = {"in": "path", "name": "slug", "required": True, "schema": {"type": "string"}}
                operation["parameters"].insert(0, slug)
            for parameter in operation["parameters"]:
                parameter["schema"] = _in_a_url(parameter["schema"])
    return document


def _shapes(routers: Iterable[Router]) -> Iterator[tuple[tuple[Any, Any], Any]]:
    """The type of each body and each answer, after its operation's id and "body" or the status."""
    for path in (path for router in routers for path in router.path_operations.values()):
        for operation in path.operations:
            if body := get_type_hints(operation.view_func).get("body"):
                yield (operation.operation_id, "body"), body
            for status, wrapper in operation.response_models.items():
                if isinstance(wrapper, type):
                    yield (operation.operation_id, status), vars(wrapper)["__annotations__"]["response"]


def _in_a_url(schema: dict[str, Any]) -> dict[str, Any]:
    """A parameter can be left out, and cannot be null."""
    [given] = [option for option in schema.get("anyOf", [schema]) if option != {"type": "null"}]
    return {word: value for word, value in given.items() if word != "title"}
