"""A throwaway PostgreSQL server and pooler, pgbench on it, and a count of a client's round trips to it."""

import re
import select
import socket
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

from .machine import CHECKOUT, measured_core, output_of
from .wire import BenchError


@dataclass(frozen=True)
class Postgres:
    url: str
    programs: Path
    pooler_port: int

    def through_pooler(self, url: str) -> str:
        """The same database by way of PgBouncer, in transaction mode."""
        return url.replace(f":{urlsplit(url).port}/", f":{self.pooler_port}/")

    def create(self, name: str) -> str:
        """The URL of a new database."""
        self.execute(self.url, f"CREATE DATABASE {name}")
        return urlsplit(self.url)._replace(path=name, query="sslmode=disable").geturl()

    def execute(self, url: str, sql: str) -> None:
        output_of([self.programs / "psql", "--no-psqlrc", "--command", sql, url])

    def pgbench(self, url: str, options: Sequence[str], seconds: float) -> float:
        """Transactions a second: with prepared statements, unless the pooler is in between."""
        protocol = "extended" if urlsplit(url).port == self.pooler_port else "prepared"
        timing = ["--no-vacuum", f"--protocol={protocol}", f"--time={max(1, round(seconds))}"]
        with measured_core():
            report = output_of([self.programs / "pgbench", *timing, *options, url])
        return float(re.findall(r"^tps = ([\d.]+)", report, re.MULTILINE)[0])


@contextmanager
def postgres() -> Iterator[Postgres]:
    # The server lasts until this shell's input is closed.
    tell_and_wait = 'echo "$TOOLRACK_TEST_POSTGRES_DIRECT" "$TOOLRACK_TEST_POSTGRES" "$(command -v pgbench)"; cat'
    scripts = [str(CHECKOUT / "scripts" / name) for name in ("with-postgres", "with-pgbouncer")]
    command = [*scripts, "sh", "-c", tell_and_wait]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        words = (process.stdout.readline() if process.stdout else "").strip().split(" ", 2)
        if len(words) < 3:
            raise BenchError("PostgreSQL or PgBouncer did not start, or there is no pgbench")
        url, pooled, pgbench = words
        yield Postgres(url, Path(pgbench).parent, urlsplit(pooled).port or 0)


class Relay(ThreadingTCPServer):
    """Stands between a client and PostgreSQL. A round trip is the client speaking after the server has."""

    daemon_threads = True

    def __init__(self, url: str) -> None:
        super().__init__(("127.0.0.1", 0), BaseRequestHandler)
        self.upstream = ("127.0.0.1", urlsplit(url).port or 5432)
        self.url = url.replace(f":{self.upstream[1]}/", f":{self.server_address[1]}/")
        self.round_trips = 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, request: socket.socket | tuple[bytes, socket.socket], client_address: object) -> None:
        assert isinstance(request, socket.socket)
        with socket.create_connection(self.upstream) as server:
            last = server
            while True:
                [speaker, *_], _, _ = select.select([request, server], [], [])
                if not (data := speaker.recv(1 << 16)):
                    return
                if speaker is request and last is server:
                    self.round_trips += 1
                last = speaker
                (server if speaker is request else request).sendall(data)

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()
