from django.http import HttpResponse

from memoryhub.accounts.queries import spaces_of_user
from memoryhub.core.errors import NotFound
from memoryhub.dashboard import charts
from memoryhub.dashboard.pages import Visit, page, show
from memoryhub.experiments.models import Simulation


@page()
def simulation(request: Visit, id: int) -> HttpResponse:
    found = Simulation.objects.filter(pk=id, spaces__in=spaces_of_user(request.user)).first()
    if found is None or found.report is None:
        raise NotFound("There is no such simulation, or it has not ended.")
    titles = dict.fromkeys(arm["chart"] for arm in found.report["arms"] if arm["chart"])
    figures = {title: charts.success_by_task(found.report, title) for title in titles}
    has_paper = any(arm["paper"] for arm in found.report["arms"])
    context = {"simulation": found, "report": found.report, "figures": figures, "has_paper": has_paper}
    return show(request, "simulation.html", context)
