from django.urls import include, path

from memoryhub.api.root import api
from memoryhub.api.status import healthz

urlpatterns = [
    path("healthz", healthz),
    path("api/v1/", api.urls),
    path("", include("memoryhub.dashboard.urls")),
]
