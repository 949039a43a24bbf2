from typing import Any
from uuid import UUID

from memoryhub.api.routing import ADMIN, READER, Call, Router
from memoryhub.api.shapes import Decision, Job, Reason
from memoryhub.curation import erasure
from memoryhub.curation.erasure_receipts import Receipt, get_receipt
from memoryhub.inputs import ScopeName

router = Router(tags=["Erasure"])


class ScopeErasure(Reason):
    scope: ScopeName


class Erased(Decision):
    receipt: Receipt


@router.post("/memories/{uid:id}/erase", auth=ADMIN, response=Erased)
def erase_memory(request: Call, id: UUID, body: Reason = Reason()) -> Erased:
    """From any state, and for good. This `reason` is kept, so it should not quote the memory."""
    receipt = erasure.erase_memory(request.space, id, actor=request.actor, reason=body.reason)
    return Erased(batch_id=receipt.batch_id, changed=[id] if receipt.erased else [], receipt=receipt)


@router.post("/scopes/erase", auth=ADMIN, response={202: Job})
def erase_scope(request: Call, body: ScopeErasure) -> Any:
    """Its memories, queries, examples and name, for good. The job's result is the receipt."""
    return erasure.request_scope_erasure(request.space, body.scope, actor=request.actor, reason=body.reason)


@router.get("/erasures/{uid:id}", auth=READER, response=Receipt)
def get_erasure(request: Call, id: UUID) -> Receipt:
    """The receipt, by the id of the erasure's batch."""
    return get_receipt(request.space, id)
