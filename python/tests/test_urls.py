"""Loading over HTTP, from a server of the test's own. `scripts/remote` tests saving, on S3."""

import re
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import serde_hdf5
from serde_hdf5 import Error, load, save


@pytest.fixture
def url(path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[str]:
    class Ranges(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.path != "/model.h5":
                self.send_error(404)
                return
            content = path.read_bytes()
            first, last = re.findall(r"bytes=(\d*)-(\d*)", self.headers.get("Range", "bytes=0-"))[0]
            wanted = range(len(content))[
                slice(int(first), int(last) + 1 if last else None) if first else slice(-int(last), None)
            ]
            self.send_response(206 if "Range" in self.headers else 200)
            self.send_header("Content-Range", f"bytes {wanted.start}-{wanted.stop - 1}/{len(content)}")
            self.send_header("Content-Length", str(len(wanted)))
            self.send_header("ETag", '"1"')
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(content[wanted.start : wanted.stop])

        do_HEAD = do_GET

        def log_message(self, *_: Any) -> None:
            pass

    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    # The server is a thread of this process, so a call that kept the GIL would never be answered.
    with ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/model.h5"
        server.shutdown()


def test_a_url_is_loaded_and_opened(path: Path, url: str) -> None:
    save(path, {"weights": np.arange(500_000), "rate": 0.5})
    assert load(url, "rate") == 0.5
    assert np.array_equal(load(url, mmap=True)["weights"], np.arange(500_000))
    with serde_hdf5.open(url) as archive:
        assert archive["weights"][[400_000, 7]].tolist() == [400_000, 7]
    with pytest.raises(FileNotFoundError):
        load(url + ".missing")
    with pytest.raises(ValueError, match="only for reading"):
        serde_hdf5.open(url, "a")


def test_an_error_shows_no_credentials() -> None:
    with pytest.raises(Error) as caught:
        save("http://user:secret@127.0.0.1:1/model.h5?token=secret", object())
    assert caught.value.file == "http://127.0.0.1:1/model.h5"
