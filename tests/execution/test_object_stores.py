"""Snapshots, models and run folders on a mock S3 server on loopback."""

import hashlib
import io
import json
import logging
import os
import pickle
import threading

import boto3
import distributed
import flask
import numpy as np
import pandas as pd
import pytest
import s3fs
from helpers import assert_matches, brute_force, panel
from moto.server import create_backend_app
from sklearn.linear_model import LinearRegression
from werkzeug.serving import make_server

from unitdelta import UnitdeltaError, attribute, history, load
from unitdelta.cli.viewing import report

pytestmark = pytest.mark.xdist_group("store")

KEY, SECRET = "dummy-access-key", "dummy-secret-key"
BG, FG = panel(60, levels=("north", "south"))
MODEL = LinearRegression().fit(BG[["a", "b"]], BG["y"])


def predict(frame):
    return MODEL.predict(frame[["a", "b"]])


EXPECTED = brute_force(predict, predict, BG, FG, ["a", "b"])
JOB = {"bg": "s3://data/bg.parquet", "fg": "s3://data/fg", "model": "s3://data/model.pkl"}


REFUSED = []  # endings of the keys that the server will not store


def refuse():
    if flask.request.method == "PUT" and flask.request.path.endswith(tuple(REFUSED)):
        message = f"<Message>{KEY}, signed with {SECRET}</Message>"
        return f"<Error><Code>AccessDenied</Code>{message}</Error>", 403
    return None


@pytest.fixture(scope="module")
def client():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    app = create_backend_app("s3")
    app.before_request(refuse)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.port}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "BOTO_CONFIG": os.devnull,
            "no_proxy": "127.0.0.1",
        }.items():
            patch.setenv(name, value)
        client = boto3.Session().client("s3")
        client.create_bucket(Bucket="data")
        workbook = io.BytesIO()
        FG.to_excel(workbook, sheet_name="Q1", index=False)
        files = {
            "bg.csv": BG.to_csv(index=False),
            "bg.parquet": BG.to_parquet(),
            "fg.xlsx": workbook.getvalue(),
            "fg/_SUCCESS": b"",
            "model.pkl": pickle.dumps(MODEL),
        }
        for region, rows in FG.groupby("region"):
            files[f"fg/region={region}/0.parquet"] = rows.drop(columns="region").to_parquet(
                index=False
            )
        for key, content in files.items():
            client.put_object(Bucket="data", Key=key, Body=content)
        yield client
        s3fs.S3FileSystem.clear_instance_cache()
    server.shutdown()


def stored(client, folder):
    listed = client.list_objects_v2(Bucket="data", Prefix=f"{folder}/").get("Contents", [])
    return {
        own["Key"].removeprefix(f"{folder}/"): (
            client.get_object(Bucket="data", Key=own["Key"])["Body"].read()
        )
        for own in listed
    }


def test_a_run_reads_and_writes_a_store(client):
    attribute("s3://data/bg.csv", "s3://data/fg.xlsx:Q1", model=JOB["model"], out="s3://data/run")
    report("s3://data/run", ["md"], True)
    files = stored(client, "run")
    record = json.loads(files["run.json"])
    assert set(files) == {*record["files"], "run.json", "report.md"}
    assert_matches(pd.read_csv(io.BytesIO(files["units.csv"])), EXPECTED)
    assert_matches(load("s3://data/run").units, EXPECTED)
    digest = hashlib.sha256(pickle.dumps(MODEL)).hexdigest()
    assert {model["sha256"] for model in record["provenance"]["models"]} == {digest}
    assert not any(secret.encode() in own for own in files.values() for secret in (KEY, SECRET))

    attribute(**JOB, out="s3://data/run/")
    files = stored(client, "run")
    assert set(files) == {*json.loads(files["run.json"])["files"], "run.json"}
    assert_matches(pd.read_parquet(io.BytesIO(files["units.parquet"])).sort_values("id"), EXPECTED)


def test_brackets_in_a_path_are_no_pattern(client):
    client.put_object(Bucket="data", Key="q[1]/model.pkl", Body=pickle.dumps(MODEL))
    client.put_object(Bucket="data", Key="q1/model.pkl", Body=b"another file")
    client.put_object(Bucket="data", Key="q1/run/.unitdelta-ready/keep", Body=b"another run's")
    for _ in range(2):  # the second run has the first one's files to remove
        result = attribute(BG, FG, model="s3://data/q[1]/model.pkl", out="s3://data/q[1]/run")
    assert_matches(result.units, EXPECTED)
    assert set(stored(client, "q[1]/run")) == {*result.run["files"], "run.json"}
    assert set(stored(client, "q1")) == {"model.pkl", "run/.unitdelta-ready/keep"}


def test_a_cluster_reads_and_writes_a_store(client):
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp", **settings
    ) as cluster:
        gate = "p90_abs(input_a) > 9"
        result = attribute(
            **JOB, out="s3://data/shared", cluster=cluster.scheduler_address, fail_if=gate
        )
    files = stored(client, "shared")
    assert {name.partition("/")[0] for name in files} == {*result.run["files"], "run.json"}
    parts = [pd.read_parquet(io.BytesIO(files[n])) for n in files if n.startswith("units")]
    assert_matches(pd.concat(parts).sort_values("id"), EXPECTED)
    tail = np.percentile(abs(EXPECTED["input_a"]), 90)
    assert result.run["gates"][0]["value"] == pytest.approx(tail, rel=0.01)


@pytest.mark.parametrize(
    ("out", "ending"),
    [("first", "/units.csv"), ("second", "ready/units.csv"), ("last", "last/units.csv")],
)
@pytest.mark.sweep
def test_a_failed_upload_leaves_no_finished_run(client, out, ending):
    REFUSED[:] = [ending]
    with pytest.raises(UnitdeltaError, match=f"Cannot write to s3://data/{out}") as caught:
        attribute(BG, FG, model=MODEL, out=f"s3://data/{out}")
    REFUSED.clear()
    assert KEY not in str(caught.value) and SECRET not in str(caught.value)
    assert "run.json" not in stored(client, out)
    with pytest.raises(UnitdeltaError, match="no run folder"):
        load(f"s3://data/{out}")
    if out == "last":  # the most is left to clear up
        result = attribute(BG, FG, model=MODEL, out=f"s3://data/{out}")
        assert set(stored(client, out)) == {*result.run["files"], "run.json"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bg": "s3://data/none.csv"}, "s3://data/none.csv does not exist"),
        ({"model": "s3://data/none.pkl"}, "s3://data/none.pkl cannot be fetched"),
        ({"out": "s3://no-bucket/run"}, "Cannot write to s3://no-bucket/run"),
        ({"out": "s3://data/fg/run"}, "lies inside the input"),
        *(
            ({option: f"s3://{KEY}:{SECRET}@data/x"}, "holds credentials")
            for option in ("bg", "model", "out")
        ),
    ],
)
@pytest.mark.sweep
def test_errors_name_the_cause_and_no_credential(client, change, message):
    with pytest.raises(UnitdeltaError, match=message) as caught:
        attribute(**JOB | change)
    assert SECRET not in str(caught.value)
    assert [bucket["Name"] for bucket in client.list_buckets()["Buckets"]] == ["data"]


def test_a_history_is_read_from_a_store_and_written_to_it(client):
    for name in ("first", "second"):
        attribute(BG, FG, out=f"s3://data/nightly/{name}")
    client.put_object(Bucket="data", Key="nightly/third/run.json", Body=b"{")
    for _ in range(2):
        past = history("s3://data/nightly", out="s3://data/nightly/history")
        assert past.table("history")["run"].unique().tolist() == ["first", "second"]
        (warning,) = past.warnings
        assert "third" in warning
    assert set(stored(client, "nightly/history")) == {"history.csv", "history.html"}
