"""The one settings module. Whatever differs between installations comes from the environment."""

import os
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit

import dj_database_url

from memoryhub.local.home import Home

HOME = Home.from_environment()

# A wheel carries templates/, static/ and workers/ inside the package; a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parent
_INSTALLED = (_PACKAGE / "workers").is_dir()
_ASSETS = _PACKAGE if _INSTALLED else _PACKAGE.parent
WORKERS_MODULE = "memoryhub.workers" if _INSTALLED else "workers"

SECRET_KEY = os.environ.get("MEMORYHUB_SECRET_KEY") or HOME.secret()
DEBUG = False

DATABASES = {
    "default": dj_database_url.parse(
        os.environ.get("DATABASE_URL") or HOME.database_url(), conn_max_age=None, conn_health_checks=True
    )
}
DATABASES["default"].setdefault("OPTIONS", {}).setdefault("connect_timeout", 5)
REDIS_URL = os.environ.get("REDIS_URL") or HOME.redis_url()

PUBLIC_URL = os.environ.get("MEMORYHUB_PUBLIC_URL", "").rstrip("/")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *os.environ.get("MEMORYHUB_HOSTS", "").split()]
if PUBLIC_URL:
    _public = urlsplit(PUBLIC_URL)
    ALLOWED_HOSTS.append(_public.hostname or "")
    CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"]
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _public.scheme == "https"

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "ninja",
    "memoryhub.spaces",
    "memoryhub.accounts",
    "memoryhub.jobs",
    "memoryhub.index",
    "memoryhub.ledger",
    "memoryhub.recall",
    "memoryhub.review",
    "memoryhub.training",
    "memoryhub.pruning",
    "memoryhub.exchange",
    "memoryhub.lab",
    "memoryhub.dashboard",
    "memoryhub.cli",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "memoryhub.api.problems.problem_middleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
]

ROOT_URLCONF = "memoryhub.urls"
WSGI_APPLICATION = "memoryhub.wsgi.application"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False

AUTH_USER_MODEL = "accounts.User"
LOGIN_URL = "sign-in"
# Cookies ignore the port, so Django's default names would clash with any other site on localhost.
SESSION_COOKIE_NAME = "memoryhub_session"
CSRF_COOKIE_NAME = "memoryhub_csrf"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"

DATA_UPLOAD_MAX_MEMORY_SIZE = 32 * 1024 * 1024
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "django.contrib.humanize.templatetags.humanize",
                "django.templatetags.static",
                "memoryhub.dashboard.display",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

# Files are served from where they were installed, so there is no collectstatic step.
STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static", ("plotly", str(distribution("plotly").locate_file("plotly/package_data")))]
WHITENOISE_USE_FINDERS = True

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # At WARNING, Django logs the path of each 4xx, and a sign-in link's path is its token.
    "loggers": {"django": {"level": "WARNING"}, "django.request": {"level": "ERROR"}},
}
