from typing import Any
from uuid import UUID

from pydantic import Field, StrictBool

from memoryhub.api.problems import problem
from memoryhub.api.routing import ADMIN, READER, Call, Router
from memoryhub.api.shapes import Decision, Job, Reason
from memoryhub.core.errors import or_not_found
from memoryhub.core.inputs import ScopeName
from memoryhub.erasure import actions as erasure
from memoryhub.erasure.receipts import Receipt, find_receipt
from memoryhub.erasure.scopes import HasSubScopes, UnknownScope

router = Router(tags=["Erasure"])


class ScopeErasure(Reason):
    scope: ScopeName
    under: StrictBool | None = Field(
        None, description="Whether `a.b` goes with `a`. Required if there is such a scope."
    )


class Erased(Decision):
    receipt: Receipt


@router.post("/memories/{uid:id}/erase", auth=ADMIN, response=Erased)
def erase_memory(request: Call, id: UUID, body: Reason = Reason()) -> Erased:
    """From any state, and for good. This `reason` is kept, so it should not quote the memory."""
    receipt = erasure.erase_memory(request.space, id, actor=request.actor, reason=body.reason)
    return Erased(batch_id=receipt.batch_id, changed=[id] if receipt.erased else [], receipt=receipt)


@router.post("/scopes/erase", auth=ADMIN, response={202: Job})
def erase_scope(request: Call, body: ScopeErasure) -> Any:
    """Its memories, queries, examples and name, for good. The job's result is the receipt.

    A 409 lists the `sub_scopes` that need `under`. A 404 lists `similar` names.
    """
    try:
        return erasure.request_scope_erasure(
            request.space, body.scope, actor=request.actor, reason=body.reason, under=body.under
        )
    except HasSubScopes as refusal:
        return problem(
            refusal.status, f"{refusal} Send `under: true` or `under: false`.", sub_scopes=refusal.sub_scopes
        )
    except UnknownScope as refusal:
        return problem(refusal.status, str(refusal), similar=refusal.similar)


@router.get("/erasures/{uid:id}", auth=READER, response=Receipt)
def get_erasure(request: Call, id: UUID) -> Receipt:
    """The receipt, by the id of the erasure's batch."""
    return or_not_found(find_receipt(request.space, id), f"This space has no finished erasure {id}.")
