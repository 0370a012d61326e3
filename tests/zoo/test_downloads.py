import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from litenpu import Error
from litenpu.zoo.downloads import WebFile, Wheel

CONTENT = b"weights" * 100
PINNED = len(CONTENT), hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LITENPU_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("LITENPU_MODELS", raising=False)
    return tmp_path / "cache" / "models"


@pytest.fixture
def served(tmp_path):
    """A file on a web server, and its download."""
    (tmp_path / "net.weights").write_bytes(CONTENT)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/net.weights"
        yield tmp_path / "net.weights", WebFile("net.weights", *PINNED, url)
        server.shutdown()


def test_a_download_is_cached_and_a_damaged_cache_is_mended(served):
    file, download = served
    download.path().write_bytes(b"damaged")
    assert download.path().read_bytes() == CONTENT
    file.unlink()
    assert download.path().read_bytes() == CONTENT


@pytest.mark.parametrize("content", [CONTENT[:-1], CONTENT * 2, CONTENT.upper()])
def test_another_file_is_refused_and_not_kept(served, cache, content):
    file, download = served
    file.write_bytes(content)
    with pytest.raises(Error, match="not the known file"):
        download.path()
    assert not cache.exists()


def test_a_download_needs_no_cache(served, monkeypatch):
    file, download = served
    monkeypatch.setenv("LITENPU_CACHE", str(file))
    assert download.path().read_bytes() == CONTENT


def test_the_users_folder_comes_first(served, tmp_path, monkeypatch):
    file, download = served
    own = file.rename(tmp_path / "elsewhere")
    with pytest.raises(Error, match=r"cannot download net\.weights .*404.*LITENPU_MODELS"):
        download.path()
    (tmp_path / "own").mkdir()
    own = own.rename(tmp_path / "own" / "net.weights")
    monkeypatch.setenv("LITENPU_MODELS", str(own.parent))
    assert download.path() == own
    own.write_bytes(b"retrained")
    with pytest.raises(Error, match=r"own/net\.weights is not the known file"):
        download.path()


def test_a_wheel_that_pip_cannot_find_is_one_message(monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with pytest.raises(Error, match=r"from PyPI: .*No matching distribution.*LITENPU_MODELS"):
        Wheel("absent-1.0-cp311-cp311-manylinux2014_x86_64.whl", *PINNED).path()
