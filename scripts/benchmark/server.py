"""A server under measurement: a process on the measured core."""

import socket
import subprocess
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import IO, cast

from . import machine, wire
from .wire import BenchError, Call, Surface

TIMEOUT_SECONDS = 120


class Server:
    """Listens on `port` of 127.0.0.1, or on its pipes if there is none."""

    def __init__(self, command: machine.Command, port: int | None, log: Path) -> None:
        self.port = port
        self.log = log
        self.serial = wire.FIRST_SERIAL
        with log.open("wb") as errors, machine.measured_core():
            output = errors if port else subprocess.PIPE
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=errors)
        self.stdin = cast(IO[bytes], self.process.stdin)
        self.stdout = cast(IO[bytes], self.process.stdout)

    def wait_for_port(self) -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self.port:
            try:
                socket.create_connection(("127.0.0.1", self.port)).close()
                return
            except ConnectionRefusedError:
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise self.failure("did not start") from None
                time.sleep(0.02)

    def ask(self, call: Call, surface: Surface, bearer: str | None = None) -> str:
        """Makes one call, and returns its reply if that is the expected one."""
        serial = str(self.serial)
        self.serial += 1
        if self.port:
            request = wire.http_request(call, surface, bearer)
            body = request.body.replace(wire.SERIAL, serial).encode()
            with closing(HTTPConnection("127.0.0.1", self.port, TIMEOUT_SECONDS)) as connection:
                connection.request(request.verb, request.path, body, request.headers)
                reply = connection.getresponse().read().decode()
        else:
            self.stdin.write(wire.message(call, surface).replace(wire.SERIAL, serial).encode() + b"\n")
            self.stdin.flush()
            reply = self.stdout.readline().decode()
        if call.expect not in reply or any(text in reply for text in call.rejects()):
            raise self.failure(f"answered {call} with {reply[:1000]!r}")
        return reply

    def megabytes(self, field: str) -> float:
        return machine.megabytes(self.process.pid, field)

    def failure(self, what: str) -> BenchError:
        return BenchError(f"{self.process.args!r} {what}\n{self.log.read_text()[-2000:]}")

    def stop(self) -> None:
        if self.process.returncode is not None:
            return
        self.process.terminate()
        try:
            self.process.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.communicate()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
