"""Against a server on this machine that misbehaves on cue."""

import contextlib
import io
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module

import numpy as np
import pytest
from typer.testing import CliRunner

from engine import InputError
from engine.cli.commands import app

download = import_module("engine.jobs.download")
_buffer = io.BytesIO()
with zipfile.ZipFile(_buffer, "w") as _archive:
    _archive.writestr("a.bin", np.random.default_rng(0).bytes(400_000))
CONTENT = _buffer.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        fault = self.server.faults.pop(0) if self.server.faults else ""
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.starts.append(start)
        if not self.headers["User-Agent"].startswith("LesionLens/"):
            fault = "403"
        if fault.isdigit():
            return self.send_error(int(fault))
        start = 0 if fault in ("ignore range", "wrong range") else start
        body = CONTENT[start:]
        ranged = start or fault == "wrong range"
        self.send_response(206 if ranged else 200)
        if ranged:
            self.send_header("Content-Range", f"bytes {start}-{len(CONTENT) - 1}/{len(CONTENT)}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if fault == "corrupt":
            body = body[:1000] + bytes(50) + body[1050:]
        with contextlib.suppress(OSError):
            self.wfile.write(body[:140_000] if fault in ("truncate", "stall") else body)
        return time.sleep(1 if fault == "stall" else 0)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.faults, server.starts = [], []
        files = {"a.zip": f"http://127.0.0.1:{server.server_port}/a.zip"}
        monkeypatch.setattr(download, "DOWNLOADS", {"set": download.Download("1 MB", files)})
        monkeypatch.setattr(download, "PAUSE_SECONDS", 0)
        monkeypatch.setattr(download, "STALL_SECONDS", 0.4)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    "faults",
    [[], ["truncate", "truncate"], ["stall"], ["truncate", "ignore range"], ["503", "corrupt"],
     ["truncate", "wrong range"], ["truncate", "416"]],
)  # fmt: skip
def test_the_file_arrives_whole(server, tmp_path, faults):
    server.faults = list(faults)
    assert (download.download("set", tmp_path) / "a.zip").read_bytes() == CONTENT
    if faults[:1] in (["truncate"], ["stall"]):
        assert server.starts[1] > 0


def test_a_failed_download_is_not_trusted_and_resumes_later(server, tmp_path):
    server.faults = ["truncate"] + ["503"] * download.ATTEMPTS
    with pytest.raises(InputError, match="Run it again to resume"):
        download.download("set", tmp_path)
    assert not (tmp_path / "a.zip").exists()
    assert (download.download("set", tmp_path) / "a.zip").read_bytes() == CONTENT
    assert server.starts[-1] > 0


def test_a_complete_file_survives_a_bare_416(server, tmp_path):
    (tmp_path / ".a.zip.part").write_bytes(CONTENT)
    server.faults = ["416"]
    assert (download.download("set", tmp_path) / "a.zip").read_bytes() == CONTENT
    assert server.starts == [len(CONTENT)]


def test_a_file_that_is_there_is_neither_replaced_nor_taken_on_trust(server, tmp_path):
    (tmp_path / "a.zip").write_bytes(CONTENT[:1000])
    with pytest.raises(InputError, match=r"a\.zip is in the way"):
        download.download("set", tmp_path)
    (tmp_path / "a.zip").write_bytes(CONTENT)
    download.download("set", tmp_path)
    assert not server.starts


def test_a_refusal_is_not_retried(server, tmp_path):
    server.faults = ["404"]
    with pytest.raises(InputError, match="404"):
        download.download("set", tmp_path)
    assert len(server.starts) == 1


def test_nothing_is_fetched_until_the_licence_is_accepted(server, tmp_path):
    command = ["data", "download", "set", "--out", str(tmp_path)]
    declined = CliRunner().invoke(app, command, input="n\n")
    assert "CC BY-NC" in declined.output and declined.exit_code and not server.starts
    assert CliRunner().invoke(app, command, input="y\n").exit_code == 0
    assert (tmp_path / "a.zip").exists()
