"""`cnuas serve`, and a plain HTTP client for it."""

import http.client
import json
from collections import namedtuple
from urllib.parse import urlencode

from harness import TIMEOUT

Reply = namedtuple("Reply", "status headers body")

# A name that would do harm wherever it was not kept as text. Linux allows 15 bytes.
HOSTILE_NAME = '<b id=x>"\\\n\x1b[m'
HOLD_ADAPTER = """
import signal, sys
from pyverbs import device
open("/proc/self/comm", "w").write(sys.argv[1])
held = device.Context(name="rxe0")
print("ready", flush=True)
signal.pause()
"""


def hold_adapter(lab, blade, name):
    """Starts a process of that name, which keeps the blade's adapter open."""
    return lab.start(blade, "/usr/bin/python3", "-c", HOLD_ADAPTER, name).wait_for_output("ready")


class Server:
    """It ends with its lab's fixture."""

    def __init__(self, lab, *arguments, **options):
        self.lab = lab
        self.process = lab.spawn(lab.product.cnuas, "serve", "--json", *arguments, **options)
        self.process.wait_for_output("}\n")
        announced = json.loads(self.process.stdout)
        self.url, self.port, self.token = announced["url"], announced["port"], announced["token"]

    def open(self, method, path, body=None, headers=None):
        """Gives the response unread; closing it hangs up. A header that is None is left out."""
        headers = {"Authorization": f"Bearer {self.token}", "Connection": "close", **(headers or {})}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)
        connection.request(method, path, body, {name: text for name, text in headers.items() if text})
        return connection.getresponse()

    def request(self, *arguments, **options):
        with self.open(*arguments, **options) as response:
            return Reply(response.status, response.headers, response.read())

    def json(self, *arguments, status=200, **options):
        reply = self.request(*arguments, **options)
        assert (reply.status, reply.headers["Content-Type"]) == (status, "application/json"), reply.body
        return json.loads(reply.body)

    def get(self, route, /, status=200, **query):
        return self.json("GET", f"/api/v1/{route}?{urlencode(query)}", status=status)

    def post(self, route, /, status=200, **arguments):
        return self.json("POST", f"/api/v1/{route}", json.dumps(arguments), status=status)

    def events(self, *watches):
        return Events(self.open("GET", "/events?" + urlencode([("watch", watch) for watch in watches])))


class Events:
    def __init__(self, response):
        assert (response.status, response.headers["Content-Type"]) == (200, "text/event-stream")
        self.response = response

    def next(self, wanted, **members):
        """Passes over events until one has that name and those members."""
        name, heartbeats = None, 0
        for line in self.response:
            field, _, value = line.decode().rstrip("\n").partition(": ")
            name = value if field == "event" else name
            if field == "data" and name == wanted and members.items() <= json.loads(value).items():
                return json.loads(value)
            heartbeats += field == "data"
            assert heartbeats < 2 * TIMEOUT, f"no event {wanted} with {members}"
        raise AssertionError(f"the stream ended before {wanted}")
