"""How the time of each dashboard page grows with its space. See docs/benchmarks.md."""

import argparse
import html
import re
import statistics
import time
from pathlib import Path
from typing import Any

import filling
from harness import hub

TARGET = 3
"""How many times as long an unfiltered page may take at the larger size."""


class Reader:
    """An admin who is signed in to the hub of one size."""

    def __init__(self, size: int) -> None:
        from django.test import Client
        from pages_visits import visits

        from memoryhub.accounts.actions import ensure_admin

        self.size = size
        filling.open_filled(size)
        self.browser = Client(headers={"Host": "localhost"})
        self.browser.force_login(ensure_admin())
        self.visits = visits()

    def time(self, visit: Any) -> float:
        filling.use(filling.database(self.size))
        address, query = visit.path(), visit.query
        if visit.is_second:
            following = re.search(r'href="(\?[^"]*)">Next page', self.browser.get(address, query).text)
            address, query = address + html.unescape(following[1]), None
        headers = {} if visit.target is None else {"HX-Request": "true", "HX-Target": visit.target}
        send = self.browser.post if visit.posts else self.browser.get
        began = time.perf_counter()
        response = send(address, query, headers=headers, follow=True)
        if response.streaming:
            _first_rows(response)
        took = time.perf_counter() - began
        response.close()
        if response.status_code != 200:
            raise SystemExit(f"{visit} answered {response.status_code} at {self.size:,}.")
        return took


def _first_rows(response: Any) -> None:
    """Past the header, which is sent before any row is read."""
    received = 0
    for chunk in response.streaming_content:
        if (received := received + len(chunk)) > 4096:
            return


def compare(readers: list[Reader], pairs: list[tuple[Any, ...]], rounds: int) -> list[float]:
    """Prints each page's median times, and returns their ratios. The first round only warms the caches."""
    print(f"{'':52}{''.join(f'{reader.size:>12,}' for reader in readers)}{'ratio':>8}")
    ratios = []
    for pair in pairs:
        times = [[reader.time(visit) for reader, visit in zip(readers, pair, strict=True)] for _ in range(rounds + 1)]
        small, large = (1000 * statistics.median(column) for column in zip(*times[1:], strict=True))
        ratios.append(large / small)
        print(f"{pair[0]!s:52}{small:>9,.0f} ms{large:>9,.0f} ms{large / small:>8.2f}", flush=True)
    return ratios


def main(sizes: list[int], rounds: int, only: str) -> None:
    from pages_visits import Group, get_routes

    readers = small, large = [Reader(size) for size in sizes]
    if missing := get_routes() - {visit.route for visit in small.visits}:
        raise SystemExit(f"These pages are not measured: {', '.join(sorted(missing))}.")
    chosen = [pair for pair in zip(small.visits, large.visits, strict=True) if re.search(only, str(pair[0]))]
    over = []
    for group in Group:
        if pairs := [pair for pair in chosen if pair[0].group == group]:
            print(f"\n{group.value}")
            ratios = compare(readers, pairs, rounds)
            print(f"{len(ratios)} views: median ratio {statistics.median(ratios):.2f}, worst {max(ratios):.2f}.")
            if group == Group.UNFILTERED:
                over = [str(pair[0]) for pair, ratio in zip(pairs, ratios, strict=True) if ratio > TARGET]
    if over:
        raise SystemExit(f"Over {TARGET}: {'; '.join(over)}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("small", type=int, nargs="?", default=100_000)
    parser.add_argument("large", type=int, nargs="?", default=1_000_000)
    parser.add_argument("--home", type=Path, help="keep the filled databases here, for the next run")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", metavar="PATTERN", help="only the pages whose names match")
    given = parser.parse_args()
    if not 5000 <= given.small < given.large:
        parser.error("the sizes must be 5,000 or more, and the smaller comes first")
    with hub(given.home):
        main([given.small, given.large], given.rounds, given.only)
