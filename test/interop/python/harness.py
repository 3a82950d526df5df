"""The broker under test as a child process, on free loopback ports."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar
from xml.sax.saxutils import quoteattr

HOST = "127.0.0.1"
PATIENCE = 30.0
"""How many seconds a test waits for what must happen."""

INTEROP = Path(__file__).resolve().parent.parent
T = TypeVar("T")


def differs(godwit: T, activemq: T) -> T:
    """Picks the expected result where Godwit differs from ActiveMQ on purpose."""
    return activemq if os.environ.get("INTEROP_BROKER") == "activemq" else godwit


def until(what: str, condition: Callable[[], object]) -> None:
    """Polls a condition, and fails the test if it does not come true."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)


class Broker:
    """A running broker, for a with statement. It keeps its ports and data through restarts.

    Each connector is a name and a scheme with its options, such as "mqtt?transport.defaultKeepAlive=1000".
    The elements are further children of the broker element, such as plugins.
    With an HTTP password it also opens the port "http", which only Godwit has here.
    """

    def __init__(self, home: Path, connectors: Mapping[str, str], elements: str = "", http_password: str = "") -> None:
        self._http_password = http_password
        names = [*connectors, "http"] if http_password else connectors
        with ExitStack() as held:
            self.ports: dict[str, int] = {
                name: held.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for name in names
            }
        xml = ""
        for name, connector in connectors.items():
            scheme, mark, query = connector.partition("?")
            uri = f"{scheme}://{HOST}:{self.ports[name]}{mark}{query}"
            xml += f"<transportConnector name='{name}' uri={quoteattr(uri)}/>"
        template = (INTEROP / "activemq.xml.in").read_text()
        self.home = home
        self.log = home / "broker.log"
        (home / "activemq.xml").write_text(template.replace("@connectors@", xml).replace("@elements@", elements))

    def __enter__(self) -> "Broker":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        """Starts the process and waits until every connector accepts."""
        command: list[Path | str] = [INTEROP / "serve", self.home / "activemq.xml", self.home / "data"]
        environment = dict(os.environ)
        if self._http_password:
            command += ["--http", f"{HOST}:{self.ports['http']}"]
            environment["GODWIT_ADMIN_PASSWORD"] = self._http_password
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
        try:
            until(f"the broker accepts connections; see {self.log}", self._accepts)
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        """Sends SIGKILL and waits for the process to end."""
        self._process.kill()
        self._process.wait()

    def crash_and_restart(self) -> None:
        """Kills the broker and starts it again."""
        self.kill()
        self.start()

    def _accepts(self) -> bool:
        assert self._process.poll() is None, f"the broker has exited:\n{self.log.read_text()}"
        try:
            for port in self.ports.values():
                socket.create_connection((HOST, port)).close()
        except ConnectionRefusedError:
            return False
        return True
