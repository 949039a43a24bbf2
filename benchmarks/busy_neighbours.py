"""How long a quiet space waits while other spaces have slow services or large imports, in a real `memoryhub up`.

python benchmarks/busy_neighbours.py [SCENE ...]
"""

import argparse
import json
import re
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import httpx
from faults_hub import Installation, Stuck, wait_for
from mock_embedder import MockEmbedder

CLIENTS = 32


class SlowJudge(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(2)
        content = json.dumps({"choices": [{"message": {"content": "yes"}}]}).encode()
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *arguments: Any) -> None:
        pass


class Api:
    def __init__(self, hub: Installation) -> None:
        self.hub = hub
        self.headers = {"Authorization": f"Bearer {hub.run('key', 'create', '--role', 'admin').stdout.strip()}"}
        self.http = self.client()

    def client(self) -> httpx.Client:
        return httpx.Client(base_url=self.hub.url, headers=self.headers, trust_env=False, timeout=120)

    def call(self, method: str, path: str, **body: Any) -> Any:
        return self.http.request(method, f"/api/v1{path}", json=body or None).raise_for_status().json()


def seconds(work: Callable[[], object]) -> float:
    started = time.monotonic()
    work()
    return time.monotonic() - started


def time_quiet_jobs(api: Api) -> None:
    time.sleep(4)  # Until the other spaces' jobs have started.
    api.call("POST", "/spaces/quiet/memories/batch", memories=[{"text": "Takes oat milk"}])
    job = api.call("POST", "/spaces/quiet/scopes/erase", scope="kim")["id"]
    ends = {
        "an erasure": lambda: api.call("GET", f"/jobs/{job}")["status"] == "done",
        "a batch's vectors": lambda: api.call("GET", "/spaces/quiet")["unembedded"] == 0,
    }
    with ThreadPoolExecutor() as pool:
        waits = {name: pool.submit(seconds, lambda n=name: wait_for(n, ends[n], every=0.2)) for name in ends}
    for name, wait in waits.items():
        try:
            print(f"  {name}: {wait.result():.1f} s")
        except Stuck as stuck:
            print(f"  {stuck}")


def slow_judges(api: Api) -> None:
    """Eight spaces each put 40 experiences before a judge that takes 2 s."""
    judge = ThreadingHTTPServer(("127.0.0.1", 0), SlowJudge)
    threading.Thread(target=judge.serve_forever, daemon=True).start()
    for slug in (f"judged-{n}" for n in range(8)):
        api.call("POST", "/spaces", slug=slug, embedder={"kind": "client", "dimensions": 3})
        url = f"http://127.0.0.1:{judge.server_port}/v1"
        id = api.call("POST", f"/spaces/{slug}/evaluators", name="slow", url=url, model="slow")["id"]
        api.call("PATCH", f"/spaces/{slug}", policy={"judge": {"evaluator": id}})
        tried = [{"text": f"Task {n}", "execution": "Did it", "kind": "experience"} for n in range(40)]
        api.call("POST", f"/spaces/{slug}/memories/batch", memories=tried)
    time_quiet_jobs(api)


def large_imports(api: Api) -> None:
    """One space imports three files of 30,000 rows through the pages."""
    api.call("POST", "/spaces", slug="importing")
    with httpx.Client(base_url=api.hub.url, trust_env=False, timeout=120, follow_redirects=True) as browser:
        browser.get(api.hub.link)
        browser.get("/s/importing/import/")
        form = {"csrfmiddlewaretoken": browser.cookies["memoryhub_csrf"]}
        dry_runs = {}
        for part in range(3):
            rows = "".join(f"Order {part}-{n} went to depot {n % 97},c{n % 500}\n" for n in range(30_000))
            file = {"file": ("orders.csv", f"text,scope\n{rows}")}
            page = browser.post("/s/importing/import/upload/", data=form, files=file).url
            seen = wait_for("a dry run", lambda at=page: re.search(r'name="seen" value="(.+?)"', browser.get(at).text))
            dry_runs[page] = seen[1]
        for page, seen in dry_runs.items():
            browser.post(f"{page}confirm/", data=form | {"seen": seen}).raise_for_status()
    time_quiet_jobs(api)


@contextmanager
def searching(api: Api, delay: float) -> Iterator[None]:
    stop, by_vector = threading.Event(), []

    def search() -> None:
        with api.client() as client:
            while not stop.wait(0.05):
                by_vector.append(client.post("/api/v1/spaces/busy/search", json={"query": "tea"}).json()["by_vector"])

    with MockEmbedder(delay=delay) as embedder, ThreadPoolExecutor(CLIENTS) as pool:
        api.call("POST", "/spaces", slug="busy", embedder=embedder.settings)
        api.call("POST", "/spaces/busy/memories", text="Likes tea")
        for _ in range(CLIENTS):
            pool.submit(search)
        try:
            yield
        finally:
            stop.set()
    print(f"  the busy space: {len(by_vector)} searches, {statistics.mean(by_vector):.0%} by vector")


def time_quiet_requests(api: Api) -> None:
    requests = {
        "/healthz": lambda client: client.get("/healthz"),
        "a search": lambda client: client.post("/api/v1/spaces/quiet/search", json={"query": "tea"}),
    }
    times: dict[str, list[float]] = {name: [] for name in requests}
    end = time.monotonic() + 20
    while time.monotonic() < end:
        for name, send in requests.items():
            with api.client() as client:  # A new connection each time, so that both web processes are asked.
                times[name].append(seconds(lambda: send(client).raise_for_status()))  # noqa: B023
    for name, taken in times.items():
        print(f"  {name}: median {statistics.median(taken):.2f} s, slowest {max(taken):.2f} s")


def slow_embedder(api: Api) -> None:
    """32 clients search a space whose embedding service takes 4 s."""
    with searching(api, 4):
        time_quiet_requests(api)


def usual_embedder(api: Api) -> None:
    """The same with a service that takes 0.2 s, whose searches should all get their vectors."""
    with searching(api, 0.2):
        time_quiet_requests(api)


SCENES = {scene.__name__: scene for scene in (slow_judges, large_imports, slow_embedder, usual_embedder)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", metavar="SCENE", help=", ".join(SCENES))
    for name in parser.parse_args().scenes or SCENES:
        print(f"{name}: {SCENES[name].__doc__}", flush=True)
        with tempfile.TemporaryDirectory() as folder, Installation(Path(folder)) as hub:
            hub.up()
            api = Api(hub)
            api.call("POST", "/spaces", slug="quiet")
            api.call("POST", "/spaces/quiet/memories", text="Kim likes tea", scope="kim")
            for _ in range(20):  # So that both web processes have loaded the model.
                with api.client() as client:
                    client.post("/api/v1/spaces/quiet/search", json={"query": "tea"}).raise_for_status()
            SCENES[name](api)


if __name__ == "__main__":
    main()
