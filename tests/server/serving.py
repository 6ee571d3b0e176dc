"""A real server on loopback, in this process or in its own, and a plain HTTP client of it."""

import json
import signal
import threading
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPResponse
from typing import NamedTuple
from urllib.parse import urlsplit

from websockets.sync.client import connect

from tam.launch.serve import TAB_COMMAND
from tam.server.address import Address
from tam.server.app import Server
from tests.support.board import finish, wait_until

STATELESS = "2026-07-28"
_META = "io.modelcontextprotocol/"
MCP_HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


class Answer(NamedTuple):
    status: int
    headers: HTTPResponse
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def rpc(method, revision="2025-11-25", request_id=1, /, **params):
    """The body and headers of one MCP request."""
    headers = MCP_HEADERS | {"MCP-Protocol-Version": revision}
    if revision == STATELESS:
        params["_meta"] = {f"{_META}protocolVersion": revision, f"{_META}clientCapabilities": {}}
        headers |= {"Mcp-Method": method} | ({"Mcp-Name": params["name"]} if "name" in params else {})
    return json.dumps({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}), headers


class Client:
    """One connection, which is opened again when the server has closed it."""

    def __init__(self, port, token=None, revision="2025-11-25"):
        self.port, self.token, self.revision = port, token, revision
        self.connection = HTTPConnection("127.0.0.1", port, timeout=60)
        self.credentials = {"Authorization": f"Bearer {token}"} if token else {}

    def send(self, method, path, body=None, headers=None):
        self.connection.request(method, path, body, self.credentials | (headers or {}))

    def receive(self):
        response = self.connection.getresponse()
        return Answer(response.status, response.headers, response.read())

    def request(self, method, path, body=None, headers=None):
        self.send(method, path, body, headers)
        return self.receive()

    def get(self, path, **headers):
        return self.request("GET", path, headers=headers)

    def mcp(self, method, /, **params):
        return self.request("POST", "/mcp", *rpc(method, self.revision, **params))

    def start(self, tool, /, **arguments):
        self.send("POST", "/mcp", *rpc("tools/call", self.revision, name=tool, arguments=arguments))

    def result(self):
        """(isError, the data or the error object) of the call that was started."""
        answer = self.receive()
        assert answer.status == 200, answer
        return answer.json["result"].get("isError"), json.loads(answer.json["result"]["content"][0]["text"])

    def outcome(self, tool, /, **arguments):
        self.start(tool, **arguments)
        return self.result()

    def __call__(self, tool, /, **arguments):
        failed, data = self.outcome(tool, **arguments)
        assert not failed, data
        return data

    def refused(self, tool, /, **arguments):
        failed, data = self.outcome(tool, **arguments)
        assert failed, data
        return data

    def tab(self, path="ws", max_queue=None, **headers):
        url = f"ws://127.0.0.1:{self.port}/{path}?width=150&height=45"
        return connect(
            url, additional_headers=self.credentials | headers, proxy=None, max_size=None, max_queue=max_queue
        )


class Site:
    """A board, and the port that serves it."""

    def __init__(self, board, port, link):
        self.board, self.port, self.link, self.url = board, port, link, f"http://127.0.0.1:{port}"
        self.clients = []

    def client(self, token=None, **options):
        self.clients.append(Client(self.port, token, **options))
        return self.clients[-1]

    def token(self, name, role, only=None):
        return self.board.human("token.add", name=name, as_role=role, only=only)["token"]

    def holder(self, name, role="worker", only=None, **options):
        return self.client(self.token(name, role, only), **options)

    def close(self):
        for client in self.clients:
            client.connection.close()


@contextmanager
def served(board, tab_command=TAB_COMMAND, **address):
    server = Server(board.human.session, Address("127.0.0.1", 0, **address), tab_command)
    thread = threading.Thread(target=server.serve_until_stopped, daemon=True)
    thread.start()
    site = Site(board, server.address.port, server.gate.link)
    try:
        wait_until(lambda: server.started)
        yield site
    finally:
        site.close()
        server.should_exit = True
        thread.join(30)
        assert not thread.is_alive()


@contextmanager
def served_by_process(board, *options, port=0):
    """`site.process` is the real `tam serve`, and afterwards `site.end` is how it ended."""
    process = board.start("serve", "--port", port, "--json", *options)
    site = None
    try:
        line = process.stdout.readline()
        assert line, process.stderr.read()
        link = json.loads(line)["data"]["link"]
        site = Site(board, urlsplit(link).port, link)
        site.process = process
        yield site
    finally:
        process.send_signal(signal.SIGINT)
        end = finish(process)
        if site:
            site.close()
            site.end = end
