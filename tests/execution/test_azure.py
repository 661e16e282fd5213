"""adlfs against a small stand-in for Azure's blob service on loopback, which copies slowly."""

import logging
import os
import threading

import adlfs
import flask
import pytest
from helpers import panel
from werkzeug.serving import make_server

from unitdelta import UnitdeltaError, attribute
from unitdelta.storage import as_os_errors, location, move


class BlobService:
    """A copy is pending for its first two polls, and then needs its source to be there still."""

    def __init__(self):
        self.blobs = {"old": b"figures"}
        self.copies = {}  # by target: its source, and the polls so far
        self.outcome = "success"

    def answer(self, name=None):
        request = flask.request
        if request.args.get("comp") == "list":
            return "<EnumerationResults><Blobs/><NextMarker/></EnumerationResults>", 200
        if source := request.headers.get("x-ms-copy-source"):
            self.blobs[name] = b""
            self.copies[name] = source.rpartition("/")[2], 0
            return "", 202, {"x-ms-copy-status": "pending"}
        if name not in self.blobs:
            return "", 404, {"x-ms-error-code": "BlobNotFound"}
        if request.method == "DELETE":
            del self.blobs[name]
            return "", 202
        headers = {"x-ms-blob-type": "BlockBlob", "x-ms-meta-is_directory": "false"}
        if name in self.copies:
            headers["x-ms-copy-status"] = self.poll(name)
        return self.blobs[name], 200, headers

    def poll(self, name):
        source, polls = self.copies[name]
        self.copies[name] = source, polls + 1
        if polls < 2:
            return "pending"
        if self.outcome == "success":
            self.blobs[name] = self.blobs[source]
        return self.outcome


@pytest.fixture(autouse=True)
def no_credentials(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("AZURE_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AZURE_STORAGE_ANON", "true")  # or else adlfs would look some up
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    adlfs.AzureBlobFileSystem.clear_instance_cache()


@pytest.fixture
def service(monkeypatch):
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    blobs, app = BlobService(), flask.Flask("blobs")
    for rule in ("/test/data", "/test/data/<path:name>"):
        app.add_url_rule(rule, view_func=blobs.answer, methods=["GET", "PUT", "DELETE"])
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv(
        "AZURE_STORAGE_CONNECTION_STRING",
        f"AccountName=test;AccountKey=ZHVtbXk=;BlobEndpoint=http://127.0.0.1:{server.port}/test",
    )
    yield blobs
    server.shutdown()


def test_a_move_waits_for_its_copy(service):
    move(location("az://data/old"), location("az://data/new"))
    assert service.blobs == {"new": b"figures"}


def test_a_failed_copy_keeps_its_source(service):
    service.outcome = "failed"
    with pytest.raises(OSError, match="copy to data/new did not finish: it is failed"):
        move(location("az://data/old"), location("az://data/new"))
    assert service.blobs["old"] == b"figures"


def test_a_plain_error_from_adlfs_is_an_error_of_the_store(service):
    store = location("az://data/old").fs
    with pytest.raises(OSError, match="ValueError"), as_os_errors():
        store.open("data/old", "rb", version_id="1")


@pytest.mark.parametrize("option", ["bg", "model", "out"])
def test_no_account_is_a_plain_error(option):
    bg, fg = panel()
    with pytest.raises(UnitdeltaError, match="AZURE_STORAGE_CONNECTION_STRING"):
        attribute(**{"bg": bg, "fg": fg, "model": "expr:a", option: "az://data/file"})
