"""The guards, the uploads and the end of the app, against the real command."""

import json
import re
import signal
import socket
import sys
from http.client import HTTPConnection
from urllib.parse import quote, urlsplit

import psutil
import pytest

import obsval

TABLE = "id,0,1,2\n" + "".join(f"p{row},{row},{row * row % 7},{row % 5}\n" for row in range(20))


def send(app, method, path, body=None, headers=None):
    """`path` is below the app's address, unless it starts with a slash."""
    address = urlsplit(app.address)
    connection = HTTPConnection(address.netloc, timeout=60)
    try:
        connection.request(method, path if path.startswith("/") else address.path + path, body, headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers
    finally:
        connection.close()


def upload(app, name, content=TABLE):
    key = json.loads(send(app, "POST", "uploads")[1])["key"]
    return key, json.loads(send(app, "PUT", f"uploads/{key}?name={quote(name)}", content)[1])


def ask(app, task, **question):
    reply = {}
    while not {"answer", "problem"} & reply.keys():
        reply = json.loads(send(app, "POST", "ask", json.dumps({"task": task, **question}))[1])
    return reply


def test_it_listens_on_this_machine_only(app):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[\w-]{32}/", app.address)
    assert send(app, "GET", "")[0] == 200
    listening = [one for one in psutil.Process(app.process.pid).net_connections() if one.status == "LISTEN"]
    assert [tuple(one.laddr) for one in listening] == [("127.0.0.1", urlsplit(app.address).port)]


@pytest.mark.parametrize(
    ("method", "path"),
    [("GET", ""), ("GET", "app.js"), ("GET", "setup"), ("GET", "examples/drug"), ("POST", "uploads")],
)
def test_every_request_needs_the_token_the_host_and_the_origin(app, method, path):
    address = urlsplit(app.address)
    assert send(app, method, path, headers={"Origin": f"http://{address.netloc}"})[0] == 200
    refused = [
        send(app, method, f"/{path}"),
        send(app, method, f"{address.path[:-2]}/{path}"),
        send(app, method, f"/%C3%A9/{path}"),
        send(app, method, path, headers={"Host": f"other.invalid:{address.port}"}),
        send(app, method, path, headers={"Origin": "http://other.invalid"}),
        send(app, method, path, headers={"Origin": "http://127.0.0.1"}),
        send(app, method, path, headers={"Origin": "null"}),
    ]
    assert [status for status, _, _ in refused] == [403] * len(refused)
    assert not any(address.path.strip("/") in text for _, text, _ in refused)


def test_no_socket_is_opened(app):
    headers = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "MDEyMzQ1Njc4OWFiY2RlZg==",
    }
    assert send(app, "GET", "/ask", headers=headers)[0] == 403
    assert send(app, "GET", "ask", headers=headers)[0] >= 400


def test_the_browser_is_told_to_load_and_keep_nothing_else(app):
    headers = send(app, "GET", "")[2]
    assert "default-src 'none'; script-src 'self'; connect-src 'self'" in headers["Content-Security-Policy"]
    assert headers["Cache-Control"] == "no-store"
    assert send(app, "GET", "../server.py")[0] == 404


def test_the_page_cannot_name_a_path(app, tmp_path):
    table = tmp_path / "private.csv"
    table.write_text(TABLE)
    saved = tmp_path / "private.json"
    obsval.compare(table, target="mean", protocols="even:2").save(saved)
    files = {"source": upload(app, "pilot.csv")[0]}

    def compare(**options):
        options = {"target": "mean", "protocols": "even:1"} | options
        return ask(app, "scores", files=files, options=options, details={"function": "compare"})

    assert compare()["answer"]["units"] == 20
    assert "no longer has this file" in ask(app, "read", files={"source": str(table)})["problem"]
    for option in ("source", "records", "units_table", "weights", "catalogue", "covariance", "protocol"):
        assert compare(**{option: str(table)}) == {"problem": f"The page cannot set {option}."}
    for option in ("protocols", "alternatives", "realised"):
        for path in (str(saved), f"at:/../{saved.stem}", f"even:1\n{saved}"):
            assert "is not a protocol" in compare(**{option: path})["problem"]


def test_an_upload_stays_in_its_folder_and_keeps_to_the_limit(app):
    key, reply = upload(app, "../../escaped.csv")
    assert reply == {}
    (file,) = app.temporary.rglob("*escaped.csv")
    assert file.parent.parent.name == key
    assert file.parents[2].stat().st_mode & 0o077 == 0
    assert "Two files are named" in send(app, "PUT", f"uploads/{key}?name=../../escaped.csv", TABLE)[1]
    assert "name cannot be used" in upload(app, "..")[1]["problem"]
    # It is refused on its stated length, before any of it is sent.
    huge = send(app, "PUT", f"uploads/{key}?name=huge.csv", headers={"Content-Length": str(3 * 1024**3)})
    assert "Too many bytes in huge.csv" in huge[1]
    assert not list(app.temporary.rglob("huge.csv"))


def test_a_fault_is_a_sentence_with_the_name_that_the_user_knows(app):
    problem = ask(app, "read", files={"source": upload(app, "broken.parquet")[0]})["problem"]
    assert "broken.parquet" in problem
    assert str(app.temporary) not in problem
    assert "Reload the page" in send(app, "POST", "ask", "not JSON")[1]
    assert "Traceback" not in ask(app, "read")["problem"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGHUP])
def test_the_end_removes_uploads_and_workers_but_not_the_source(launch, tmp_path, ending):
    source = tmp_path / "pilot.csv"
    source.write_text(TABLE)
    with launch(source, "--missing", "-1", "--min-coverage", "0.5") as app:
        start = json.loads(send(app, "GET", "setup")[1])["start"]
        assert start["options"] == {"missing": "-1", "min_coverage": "0.5"}
        assert ask(app, "read", files={"source": start["source"]["key"]})["answer"]["units"] == 20
        upload(app, "patients.csv")
        workers = psutil.Process(app.process.pid).children(recursive=True)
        assert workers
        app.process.send_signal(ending)
        assert app.process.wait(60) == 0
    assert not list(app.temporary.glob("obsval*"))
    assert source.read_text() == TABLE
    assert all(one.status() == psutil.STATUS_ZOMBIE for one in psutil.wait_procs(workers, timeout=3)[1])


def test_the_command_says_what_is_in_the_way(cli, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    assert "absent.csv does not exist" in cli("app", "absent.csv").err
    assert "Give the file or folder too" in cli("app", "--time", "t").err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Pass another --port" in cli("app", "--port", taken.getsockname()[1]).err
    monkeypatch.setitem(sys.modules, "starlette", None)
    outcome = cli("app")
    assert outcome.status == 2
    assert 'pip install "obsval[app]"' in outcome.err
