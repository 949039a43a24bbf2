"""Updating the embedded servers. The channel is a folder, and each package in it holds only its own version."""

import io
import json
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest
from django.db import transaction

from memoryhub.core import sql
from memoryhub.local import binaries
from memoryhub.local.errors import StartError
from memoryhub.local.home import Home
from memoryhub.operations import schema


@pytest.fixture
def offer(tmp_path, monkeypatch):
    """Makes the channel hold this version of pgvector, and no other."""
    folder = tmp_path / "channel" / "noarch"
    folder.mkdir(parents=True)
    monkeypatch.setenv("MEMORYHUB_CONDA_CHANNEL", folder.parent.as_uri())

    def offer(pgvector):
        listed = {}
        for name, version in {"postgresql": "18.1", "redis-server": "8.0", "pgvector": pgvector}.items():
            about = {"name": name, "version": version, "build": "0", "build_number": 0, "subdir": "noarch"}
            listed[file := f"{name}-{version}-0.tar.bz2"] = about
            members = {"info/index.json": json.dumps(about), "info/files": f"bin/{name}", f"bin/{name}": version}
            with tarfile.open(folder / file, "w:bz2") as package:
                for path, content in members.items():
                    member = tarfile.TarInfo(path)
                    member.size = len(content)
                    package.addfile(member, io.BytesIO(content.encode()))
        (folder / "repodata.json").write_text(json.dumps({"packages": listed}))
        return folder

    return offer


@pytest.fixture
def home(tmp_path, offer):
    """As release 0.1.0 left it."""
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as cache:  # micromamba may linger.
        Path(cache).chmod(0o755)  # Under root, a cache that `nobody` cannot reach is passed over.
        home = Home(tmp_path, Path(cache))
        offer("0.8.2")
        (binaries.programs(home).parent / "installed").write_text("")
        yield home


def pgvector(home):
    return (binaries.programs(home) / "pgvector").read_text()


def test_a_new_release_fetches_a_later_pgvector_and_removes_the_earlier(home, offer):
    earlier = binaries.programs(home)
    offer("0.8.10")
    binaries.update(home)
    assert pgvector(home) == "0.8.10"
    assert not earlier.exists()


def test_it_looks_once_for_each_release_and_when_asked(home, offer, monkeypatch):
    binaries.update(home)
    offer("0.8.4")
    binaries.update(home)
    assert pgvector(home) == "0.8.2"
    binaries.update(home, again=True)
    assert pgvector(home) == "0.8.4"
    offer("0.8.5")
    monkeypatch.setattr(binaries, "__version__", "a later one")
    binaries.update(home)
    assert pgvector(home) == "0.8.5"


@pytest.mark.parametrize("version", ["0.8.1", "0.8.2"])
def test_nothing_is_fetched_unless_it_is_later(home, offer, version):
    before = binaries.programs(home)
    offer(version)
    binaries.update(home)
    assert binaries.programs(home) == before


def test_an_update_that_fails_leaves_the_present_servers(home, offer):
    (offer("0.8.4") / "pgvector-0.8.4-0.tar.bz2").unlink()
    with pytest.raises(StartError, match="The present ones are kept"):
        binaries.update(home)
    assert pgvector(home) == "0.8.2"


def test_servers_that_another_home_is_running_are_not_removed(home, offer):
    running = binaries.programs(home) / "postgres"
    offer("0.8.4")
    with subprocess.Popen([running], executable=shutil.which("bash"), stdin=subprocess.PIPE):
        binaries.update(home)
    assert running.parent.exists()


@pytest.mark.parametrize(("had", "is_updated"), [("0.8.0", True), ("99.0", False)])
def test_the_databases_extension_follows_the_servers_but_never_goes_back(had, is_updated):
    with transaction.atomic():
        sql.execute("UPDATE pg_extension SET extversion = %(had)s WHERE extname = 'vector'", {"had": had})
        schema.update_pgvector()
        [(installed, offered)] = sql.rows(
            "SELECT installed_version, default_version FROM pg_available_extensions WHERE name = 'vector'"
        )
        transaction.set_rollback(True)
    assert installed == (offered if is_updated else had)
