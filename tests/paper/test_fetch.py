"""`fetch`, against a server on loopback."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import obsval
from obsval._paper.sources import find

FILES = {
    "ltafdb": (
        "/ltafdb/1.0.0/",
        ["00.atr", "00.hea", "101.atr", "101.hea"],
        ["00.dat", "00.qrs", "RECORDS", "../00.atr", "other/07.atr"],
    ),
    "sleep-edf": (
        "/sleep-edfx/1.0.0/",
        [
            "sleep-cassette/SC4001EC-Hypnogram.edf",
            "sleep-telemetry/ST7011JP-Hypnogram.edf",
            "ST-subjects.xls",
        ],
        ["sleep-cassette/SC4001E0-PSG.edf", "sleep-cassette/../../A-Hypnogram.edf", "SC-subjects.xls"],
    ),
}


def content(name):
    return name.encode() * 500


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        body = self.server.files.get(self.path)
        if body is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body[: len(body) // 2] if self.path == self.server.cut else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "127.0.0.1")
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.files, server.cut = [], {}, None
        server.url = f"http://127.0.0.1:{server.server_port}"
        for root, wanted, others in FILES.values():
            server.files |= {root + name: content(name) for name in wanted + others}
            lines = [f"{hashlib.sha256(content(name)).hexdigest()} {name}\n" for name in wanted + others]
            server.files[root + "SHA256SUMS.txt"] = "".join(lines).encode()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def names(folder):
    return sorted(file.name for file in folder.iterdir())


@pytest.mark.parametrize(("dataset", "author"), [("ltafdb", "Petrutiu"), ("sleep-edf", "Kemp")])
def test_only_annotations_are_downloaded_and_they_are_cached(cli, server, tmp_path, dataset, author):
    root, wanted, _ = FILES[dataset]
    outcome = cli("fetch", dataset, "--base-url", server.url)
    assert (outcome.status, outcome.err) == (0, "")
    assert "ODC-By" in outcome.out
    assert author in outcome.out
    assert server.asked == [root + name for name in ["SHA256SUMS.txt", *wanted]]
    folder = tmp_path / "cache" / dataset
    assert all((folder / name.split("/")[-1]).read_bytes() == content(name) for name in wanted)
    assert author in (folder / "NOTICE.txt").read_text()
    server.asked.clear()
    assert obsval.fetch(dataset.upper(), base_url=server.url + "/") == folder
    assert server.asked == []


def test_an_interrupted_download_goes_on_where_it_stopped(cli, server, tmp_path):
    command = ("fetch", "ltafdb", "--data", tmp_path / "data", "--base-url", server.url)
    server.cut = "/ltafdb/1.0.0/101.atr"
    outcome = cli(*command)
    assert outcome.status == 2
    assert "run the same command again" in outcome.err
    assert names(tmp_path / "data" / "ltafdb") == ["00.atr", "00.hea", "NOTICE.txt"]
    early = cli("reproduce", "af", "--data", tmp_path / "data")
    assert early.status == 2
    assert "did not finish. Finish it with: obsval fetch ltafdb --data" in early.err
    server.cut, server.asked = None, []
    assert cli(*command).status == 0
    assert [path.split("/")[-1] for path in server.asked] == ["SHA256SUMS.txt", "101.atr", "101.hea"]
    assert len(find(tmp_path / "data", "ltafdb")) == 4


def test_a_file_with_another_checksum_is_not_kept(server, tmp_path):
    server.files["/ltafdb/1.0.0/00.hea"] = b"something else"
    with pytest.raises(obsval.InputError, match=r"00\.hea does not match the publisher's checksum"):
        obsval.fetch("ltafdb", data=tmp_path, base_url=server.url)
    assert names(tmp_path / "ltafdb") == ["00.atr", "NOTICE.txt"]


def test_a_damaged_copy_is_fetched_again(server):
    folder = obsval.fetch("ltafdb", base_url=server.url)
    (folder / "101.atr").write_bytes(b"damaged")
    obsval.fetch("ltafdb", base_url=server.url)
    assert (folder / "101.atr").read_bytes() == content("101.atr")


def test_bad_input_names_its_cause(cli, server, tmp_path):
    assert "sleep-edf or ltafdb" in cli("fetch", "sleep", "--base-url", server.url).err
    assert "404" in cli("fetch", "ltafdb", "--base-url", server.url + "/elsewhere").err
    (tmp_path / "file").touch()
    assert cli("fetch", "ltafdb", "--data", tmp_path / "file", "--base-url", server.url).status == 2
    server.files["/ltafdb/1.0.0/SHA256SUMS.txt"] = b"<html>Please log in</html>"
    assert "lists no annotation files" in cli("fetch", "ltafdb", "--base-url", server.url).err
    assert not (tmp_path / "cache").exists()
