"""The hub on a Redis that it shares with other applications, or that it reaches over TLS."""

import socket
import ssl
import subprocess

import pytest
import trustme
from celery import Celery
from django.conf import settings as django_settings

from memoryhub.jobs import wake_workers
from memoryhub.local import binaries
from tests.stack.installation import eventually
from workers.app import app as worker


def queue_of(app):
    """What a worker of this app would be handed, as the names of the tasks."""
    with app.connection_for_read() as link, link.SimpleQueue(app.amqp.queues[app.conf.task_default_queue]) as queue:
        return {message.headers["task"] for message in iter(lambda: queue.queue.get(no_ack=True), None)}


def test_a_worker_and_another_application_are_each_handed_only_their_own_tasks(hub):
    with Celery(broker=django_settings.REDIS_URL, set_as_current=False) as shop:
        queue_of(worker)  # Earlier tests have left messages.
        shop.send_task("shop.send_invoice")
        hub.operator.post("/scans")
        assert queue_of(worker) == {"memoryhub.jobs.scan"}
        hub.operator.post("/scans")
        assert queue_of(shop) == {"shop.send_invoice"}


def test_another_applications_broker_in_the_environment_is_left_alone(monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")
    assert worker.connection_for_read().transport_cls == worker.connection_for_write().transport_cls == "redis"


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """A Redis whose certificate is for 127.0.0.1. Gives its port, and the file of the authority that signed it."""
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "authority.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "redis.pem")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--bind 127.0.0.1 --port 0 --tls-port {port} --tls-auth-clients no"
    options += " --tls-cert-file redis.pem --tls-key-file redis.pem"
    program = binaries.programs(django_settings.HOME) / "redis-server"

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([program, *options.split(), "--save", ""], cwd=folder, stdout=subprocess.DEVNULL) as redis:
        try:
            eventually(is_listening)
            yield port, folder / "authority.pem"
        finally:
            redis.terminate()


@pytest.mark.parametrize(
    ("address", "is_trusted"),
    [
        ("127.0.0.1:{port}/0", False),
        ("127.0.0.1:{port}/0?ssl_check_hostname=true", False),
        ("localhost:{port}/0?ssl_ca_certs={authority}", False),
        ("127.0.0.1:{port}/0?ssl_ca_certs={authority}", True),
    ],
)
def test_redis_over_tls_must_have_a_certificate_for_its_name(secure, settings, address, is_trusted):
    settings.REDIS_URL = "rediss://" + address.format(port=secure[0], authority=secure[1])
    assert wake_workers.redis_answers() == is_trusted


def test_an_authority_that_the_system_trusts_needs_no_option(secure, settings, monkeypatch):
    monkeypatch.setenv(ssl.get_default_verify_paths().openssl_cafile_env, str(secure[1]))
    settings.REDIS_URL = f"rediss://127.0.0.1:{secure[0]}/1"
    assert wake_workers.redis_answers()
