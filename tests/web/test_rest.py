"""`cnuas serve` as a script sees it."""

import json
import re
import signal
import socket
from pathlib import Path

import jsonschema
import pytest
from harness import is_running, open_files_of, wait_until
from prometheus_client.parser import text_string_to_metric_families
from serving import HOSTILE_NAME, Server, hold_adapter

OPENAPI_SCHEMA = Path("/usr/share/openapi-specification/schemas/v3.0/schema.json")

# All that the command line has and REST has not, with the reason.
ONLY_AT_A_TERMINAL = {
    "serve": "it is the server",
    "blade console --attach": "it takes over the terminal; `exec` runs a command in the guest",
}


@pytest.fixture(scope="module")
def shared(make_module_lab):
    """For tests that change nothing."""
    return Server(make_module_lab())


@pytest.fixture
def server(lab):
    return Server(lab)


def commands_in_help(lab, words=()):
    """{command: {argument: how it is typed}}, from --help, which the server does not read."""
    text = lab.cnuas(*words, "--help").stdout
    sections = dict(re.findall(r"^(Positionals|Options|Subcommands):\n((?:  .*\n)*)", text, re.MULTILINE))
    typed = re.findall(r"^  (\w+)", sections.get("Positionals", ""), re.MULTILINE)
    typed += re.findall(r"^  (?:-\w,)?(--?[\w-]+)", sections["Options"], re.MULTILINE)
    typed = [name for name in typed if name != "--help" and (words or name != "--version")]
    members = re.findall(r"^  (\S+)", sections.get("Subcommands", ""), re.MULTILINE)
    found = {}
    if typed or not members:  # a mere group has members and no arguments
        found[" ".join(words)] = {name.lstrip("-").lower().replace("-", "_"): name
                                  for name in typed if name != "--json"}
    for member in members:
        found.update(commands_in_help(lab, (*words, member)))
    return found


def routes_in(document):
    """{command: its arguments}"""
    found = {}
    for path, methods in document["paths"].items():
        if path.startswith("/api/v1/"):
            if "get" in methods:
                names = [parameter["name"] for parameter in methods["get"]["parameters"]]
            else:
                names = methods["post"]["requestBody"]["content"]["application/json"]["schema"]["properties"]
            found[path.removeprefix("/api/v1/").replace("/", " ")] = set(names)
    return found


def test_every_command_and_argument_has_both_faces(shared):
    commands = commands_in_help(shared.lab)
    assert {"exec", "switch link", "sim run"} <= set(commands)
    for exception in ONLY_AT_A_TERMINAL:  # this fails for one that no longer exists
        command, _, option = exception.partition(" --")
        commands[command].pop(option) if option else commands.pop(command)
    routes = routes_in(shared.json("GET", "/openapi.json"))
    assert routes == {command: set(arguments) for command, arguments in commands.items()}
    for command in routes:
        refusal = shared.post(command.replace(" ", "/"), status=400, no_such_argument=1)
        assert refusal["error"].startswith(f"'{command}' takes no 'no_such_argument'")


def test_the_document_is_valid_openapi(shared):
    document = shared.json("GET", "/openapi.json")
    jsonschema.validate(document, json.loads(OPENAPI_SCHEMA.read_text()))
    for group, name in re.findall(r'"#/components/(\w+)/(\w+)"', json.dumps(document)):
        assert name in document["components"][group]


def strict_schema(schema, document):
    """OpenAPI's dialect as plain JSON Schema, which also refuses a member that it does not list."""
    if "$ref" in schema:
        schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    schema = {key: strict_schema(value, document) if key in ("items", "additionalProperties") else value
              for key, value in schema.items()}
    if "properties" in schema:
        members = {name: strict_schema(member, document) for name, member in schema["properties"].items()}
        schema |= {"properties": members, "additionalProperties": False}
    return schema | {"type": [schema["type"], "null"]} if schema.get("nullable") else schema


def test_each_result_is_what_the_document_says(shared):
    document = shared.json("GET", "/openapi.json")
    examples = {"blade": "a0", "switch": "a", "rack": "a"}
    checked = set()
    for path, methods in document["paths"].items():
        route = path.removeprefix("/api/v1/")
        # This lab has no InfiniBand and no BMCs.
        if route == path or "get" not in methods or route in ("subnet", "subnet/groups", "bmc/panel"):
            continue
        get = methods["get"]
        query = {each["name"]: examples[each["name"]] for each in get["parameters"] if each["required"]}
        schema = strict_schema(get["responses"]["200"]["content"]["application/json"]["schema"], document)
        assert "type" in schema, route
        jsonschema.validate(shared.get(route, **query), schema)
        checked.add(route)
    assert {"status", "nic", "switch/counters", "link/telemetry"} <= checked


@pytest.mark.parametrize("words, route, query", [
    ("status", "status", {}),
    ("addr b3", "addr", {"blade": "b3"}),
    ("switch ports a --port 8", "switch/ports", {"switch": "a", "port": 8}),
    ("gpu", "gpu", {}),
])
def test_both_faces_give_the_same_result(shared, words, route, query):
    assert shared.get(route, **query) == shared.post(route, **query) == shared.lab.json(*words.split())


def test_curl_takes_a_link_down(server):
    server.lab.shell("curl", "-sSf", "-H", f"Authorization: Bearer {server.token}",
                     "-d", '{"switch": "a", "port": 2, "state": "down"}',
                     f"http://127.0.0.1:{server.port}/api/v1/switch/link")
    assert server.lab.json("switch", "ports", "a", "--port", "2")["ports"][0]["link"] == "disabled"


def test_a_lab_is_started_used_and_ended(make_lab):
    server = Server(make_lab(up=False))
    assert server.get("status", status=503)["kind"] == "no_lab"
    assert [blade["name"] for blade in server.post("up", blades="a0,b0")["blades"]] == ["a0", "b0"]
    assert "already" in server.post("up", status=409)["error"]

    script = 'ibv_devices; echo "$0" >&2; exit 3'
    ran = server.post("exec", blade="b0", command=["sh", "-c", script, "$(id) -x"])
    assert (ran["status"], ran["stderr"]) == (3, "$(id) -x\n") and "rxe0" in ran["stdout"]
    assert "nothing listens" in server.post("wait", status=409, blade="a0", timeout=0.01)["error"]
    assert "host mode" in server.post("blade/start", status=400, blade="a0")["error"]
    assert server.post("down") == {"was_up": True}
    assert "no lab is up" in server.get("status", status=503)["error"]


def test_a_short_option_reaches_its_command(shared):
    ran = shared.post("launch", n=2, blades="a0,b0", command=["echo", "a rank"])
    assert (ran["status"], ran["stdout"].count("a rank")) == (0, 2), ran


def test_a_capture_is_streamed(server):
    arguments = json.dumps({"blade": "a0", "out": "-", "count": 10})
    with server.open("POST", "/api/v1/capture", arguments, {"Accept": "application/octet-stream"}) as stream:
        server.lab.pair("a0", "b0", "ibv_rc_pingpong", "-g", "1", "-n", "20")
        (server.lab.work / "a0.pcap").write_bytes(stream.read())
    protocols = server.lab.shell("tshark", "-r", "a0.pcap", "-T", "fields", "-e", "frame.protocols").stdout
    assert len(protocols.splitlines()) == 10 and "infiniband" in protocols


@pytest.mark.parametrize("who_goes", ["client", "server"])
def test_a_command_ends_with_its_request(server, who_goes):
    arguments = json.dumps({"blade": "a0", "command": ["sh", "-c", "echo $$; exec sleep 600"]})
    stream = server.open("POST", "/api/v1/exec", arguments, {"Accept": "application/octet-stream"})
    pid = int(stream.readline())
    assert is_running(pid)
    if who_goes == "client":
        stream.close()
    else:
        server.events().next("lab", state="up")
        server.process.send_signal(signal.SIGINT)
        server.process.wait()
    wait_until(lambda: not is_running(pid), "the command to end")


def test_output_past_the_limit_is_marked(shared):
    ran = shared.post("exec", blade="a0", command=["sh", "-c", "yes abcdefghijklmno | head -c 17000000"])
    assert (ran["status"], ran["truncated"], len(ran["stdout"])) == (0, True, 16 << 20)


def test_events_tell_what_happens(server):
    lab, events = server.lab, server.events()
    first = events.next("lab", state="up")
    lab.cnuas("switch", "link", "b", "3", "down")
    events.next("link", switch="b", port=3, link="disabled", change="changed")
    process = hold_adapter(lab, "a1", HOSTILE_NAME)
    events.next("process", blade="a1", pid=process.pid, name=HOSTILE_NAME, change="added")
    process.kill()
    events.next("process", pid=process.pid, change="removed")
    server.post("fault/add", blade="a2", fail="ibv_alloc_pd", for_ms=1e6)
    events.next("fault", blade="a2", change="added")
    lab.run("a2", "ibv_rc_pingpong", "-g", "1", check=False)
    events.next("why", blade="a2", cause="injected_fault", change="added")
    lab.cnuas("down")
    events.next("lab", state="gone")
    lab.up()
    assert events.next("lab", state="up")["id"] != first["id"]


def test_a_watch_gives_each_new_result(server):
    watch = "switch/ports?switch=a&port=1"
    events = server.events(watch, "nic?blade=zz")
    assert events.next("result", watch=watch)["result"]["ports"][0]["link"] == "up"
    assert "no blade 'zz'" in events.next("result", watch="nic?blade=zz")["error"]
    events.next("alive")
    server.post("switch/link", switch="a", port=1, state="down")
    assert events.next("result", watch=watch)["result"]["ports"][0]["link"] == "disabled"


def scrape(server):
    families = text_string_to_metric_families(server.request("GET", "/metrics").body.decode())
    return [sample for family in families for sample in family.samples]


def values(samples, metric, /, **labels):
    return [each.value for each in samples if each.name == metric and labels.items() <= each.labels.items()]


def test_prometheus_reads_the_counters(server):
    lab = server.lab
    lab.pair("a0", "b0", "ibv_rc_pingpong", "-g", "1", "-n", "100", "-s", "4096")
    lab.cnuas("switch", "link", "a", "5", "down")
    hold_adapter(lab, "a1", HOSTILE_NAME)
    samples = scrape(server)
    sent = values(samples, "cnuas_nic_tx_bytes_total", blade="a0", device="rxe0")
    assert sent == values(samples, "cnuas_switch_rx_bytes_total", switch="a", port="0") and sent[0] > 409600
    assert values(samples, "cnuas_switch_link_up", switch="a") == [1, 1, 1, 1, 1, 0, 1, 1, 1, 0]
    assert values(samples, "cnuas_process_info", blade="a1", name=HOSTILE_NAME) == [1]
    assert lab.cnuas("ps").stdout.splitlines()[1].endswith('<b id=x>"\\??[m')
    lab.cnuas("down")
    assert [(each.name, each.value) for each in scrape(server)] == [("cnuas_up", 0)]


@pytest.mark.parametrize("path", ["/", "/app.js", "/api/v1/status", "/events", "/metrics", "/openapi.json",
                                  "/reports", "/no-such-page"])
@pytest.mark.parametrize("headers, status, words", [
    ({"Authorization": None}, 401, "token is missing"),
    ({"Authorization": "Bearer " + "0" * 32}, 401, "token is wrong"),
    ({"Origin": "http://site.example"}, 403, "origin 'http://site.example'"),
    ({"Origin": "http://127.0.0.1:1"}, 403, "origin"),
    ({"Origin": "null"}, 403, "origin"),
    ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, 403, "origin"),
    ({"Host": "site.example"}, 403, "Host"),
    ({"Host": "localhost.site.example:80"}, 403, "Host"),
    ({"Host": "localhost:80@site.example"}, 403, "Host"),
])
def test_strangers_are_refused(shared, path, headers, status, words):
    assert words in shared.json("GET", path, headers=headers, status=status)["error"]


def test_a_refused_request_changes_nothing(shared):
    shared.json("POST", "/api/v1/down", headers={"Authorization": None}, status=401)
    shared.json("POST", "/api/v1/down", headers={"Origin": "http://site.example"}, status=403)
    assert shared.request("GET", "/api/v1/down").headers["Allow"] == "POST"
    assert shared.get("status")["blades"]


def test_a_tunnel_and_a_link_are_let_in(shared):
    shared.json("GET", "/api/v1/ps", headers={"Host": "localhost:9000", "Origin": "http://localhost:9000"})
    link = {"Authorization": None, "Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert shared.request("GET", f"/?token={shared.token}", headers=link).status == 200


def test_it_listens_on_loopback_alone(shared):
    rows = [line.split() for name in ["tcp", "tcp6"] if (table := Path("/proc/net") / name).exists()
            for line in table.read_text().splitlines()]
    own = open_files_of(shared.process.pid)
    assert [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own] == [
        f"0100007F:{shared.port:04X}"]


BAD_BODIES = {
    "cut short": ("addr", '{"blade": ', 400, "not JSON: parse error at line 1, column 11"),
    "a form": ("addr", "blade=a0", 400, "not JSON"),
    "not UTF-8": ("addr", b'{"blade": "\xff"}', 400, "UTF-8"),
    "a list": ("addr", "[]", 400, "must be a JSON object"),
    "deep": ("addr", '{"blade": ' + "[" * 200_000, 400, "nests too deeply"),
    "twice": ("addr", '{"blade": "a0", "blade": "a1"}', 400, "'blade' is given twice"),
    "missing": ("addr", "", 400, "needs the argument 'blade'"),
    "misspelt": ("addr", '{"blase": "a0"}', 400, "did you mean 'blade'?"),
    "unknown blade": ("addr", '{"blade": "c9"}', 400, "no blade 'c9'"),
    "wrong type": ("switch/ports", '{"switch": "a", "port": "1"}', 400, "'port' must be a whole number"),
    "huge number": ("switch/ports", '{"switch": "a", "port": 1e999}', 400, "overflow"),
    "an option": ("wait", '{"blade": "--help"}', 400, "cannot start with '-'"),
    "a NUL": ("exec", '{"blade": "a0", "command": ["a\\u0000b"]}', 400, "NUL"),
    "no list": ("exec", '{"blade": "a0", "command": "ls -l"}', 400, "must be a list"),
    "long word": ("exec", json.dumps({"blade": "a0", "command": ["x" * 200_000]}), 400, "too long"),
    "oversized": ("addr", " " * 3_000_000, 413, "limit of 262144 bytes"),
    "oversized in chunks": ("addr", [b" " * 100_000] * 30, 413, "limit of 262144 bytes"),
    "no route": ("switch/prots", "{}", 404, "did you mean '/api/v1/switch/ports'?"),
    "a step of a command": ("enter", '{"blade": "a0"}', 404, "no route"),
}


@pytest.mark.parametrize("case", BAD_BODIES)
def test_a_bad_body_gets_its_cause(shared, case):
    route, body, status, words = BAD_BODIES[case]
    assert words in shared.json("POST", f"/api/v1/{route}", body, status=status)["error"]


@pytest.mark.parametrize("text, status", [
    ("Content-Length: 99999999999\r\n\r\n", 413),
    ("Content-Length: many\r\n\r\n", 400),
    ("Padding: " + "x" * 40_000 + "\r\n\r\n", 431),
], ids=["announced", "nonsense", "headers"])
def test_bad_headers_are_refused_without_waiting(shared, text, status):
    start = f"POST /api/v1/ps?token={shared.token} HTTP/1.1\r\nHost: localhost\r\n"
    with socket.create_connection(("127.0.0.1", shared.port), timeout=20) as connection:
        connection.sendall((start + text).encode())
        assert connection.recv(12) == f"HTTP/1.1 {status}".encode()


@pytest.mark.parametrize("query, words", [
    ("watch=down", "cannot be watched"), ("watch=nic", "needs the argument"), ("wach=ps", "takes no 'wach'"),
    ("&".join(["watch=ps"] * 33), "at most 32"),
])
def test_a_bad_watch_gets_its_cause(shared, query, words):
    assert words in shared.json("GET", f"/events?{query}", status=400)["error"]


def test_only_reports_are_served_from_the_folder(shared):
    shared.lab.write("private.html", "<p>not a report")
    assert shared.json("GET", "/reports")["reports"] == []
    for name in ["private.html", "lab/cnuasd.log", "..%2f..%2fetc%2fpasswd", ""]:
        shared.json("GET", f"/reports/{name}", status=404)


def test_the_port_and_token_can_be_chosen(shared):
    lab, token = shared.lab, "a-token-for-prometheus"
    assert "in use" in lab.cnuas("serve", "--port", shared.port, check=False).stderr
    assert lab.cnuas("serve", env={"CNUAS_TOKEN": "short"}, check=False).returncode == 2
    other = Server(lab, env={"CNUAS_TOKEN": token})
    assert other.token == token != shared.token and other.get("status")["blades"]


def test_a_rate_is_read_as_on_the_command_line(server):
    for rate in ("400G", "400 Gb/s", "50GB/s"):
        port, = server.post("switch/dcb", switch="a", port=1, rate=rate)["ports"]
        assert port["bits_per_second"] == 400e9
