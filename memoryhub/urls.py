from django.urls import include, path

from memoryhub.api.mem0.routes import api as mem0
from memoryhub.api.root import api
from memoryhub.api.status import healthz

urlpatterns = [
    path("healthz", healthz),
    path("api/v1/", api.urls),
    path("", include("memoryhub.dashboard.urls")),
    path("", mem0.urls),
]
