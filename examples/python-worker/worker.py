"""A worker on Python's standard library alone. It needs STEPWARD_URL and STEPWARD_KEY."""

import http.client
import json
import os
import sys
import threading
import time
import traceback
import urllib.error
import urllib.request
import uuid
from collections import Counter

API = os.environ["STEPWARD_URL"].rstrip("/") + "/v1/api"
HEADERS = {
    "Authorization": "Bearer " + os.environ["STEPWARD_KEY"],
    "Content-Type": "application/json",
    "User-Agent": "stepward-python-example",
}
WORKER_ID = f"python-{uuid.uuid4()}"

DEFINITION = {
    "id": "word_count",
    "body": {
        "steps": [
            {"id": "split", "kind": "task", "input": "${input.text}"},
            {"id": "count", "kind": "task", "input": "${steps.split.output}", "effect": "at_most_once"},
        ],
        "output": "${steps.count.output}",
    },
}

STEPS = {
    "split": lambda text: text.lower().split(),
    "count": Counter,
}


class Refused(Exception):
    """The engine turned the request down, so sending it again would not help."""


def post(path, body):
    """Waits out an engine that is down. Every worker route is safe to repeat."""
    request = urllib.request.Request(API + path, json.dumps(body, allow_nan=False).encode(), HEADERS)
    while True:
        try:
            with urllib.request.urlopen(request, timeout=60) as response:
                return json.load(response)
        except (OSError, http.client.HTTPException) as error:
            if isinstance(error, urllib.error.HTTPError) and error.code < 500 and error.code not in (408, 429):
                raise Refused(error.read().decode()) from None
            print(f"{path}: {error}; trying again", file=sys.stderr)
            time.sleep(1)


def keep_alive(route, interval, ended):
    try:
        while not ended.wait(interval):
            post(route + "/heartbeat", {})
    except Refused:
        pass  # The lease is lost, and its result will be refused too.


def serve(lease, heartbeat_interval):
    route = "/steps/" + lease["lease_id"]
    body = STEPS.get(lease["step_id"])
    if body is None:
        return post(route + "/fail", {"error": {"class": "unservable", "message": "this worker has no such step"}})
    if lease["effect"] == "at_most_once":
        post(route + "/started", {})
    ended = threading.Event()
    threading.Thread(target=keep_alive, args=(route, heartbeat_interval, ended), daemon=True).start()
    try:
        post(route + "/complete", {"output": body(lease["input"])})
    except Refused:
        raise
    except Exception as error:
        traceback.print_exc()
        # A step that must not run twice may have had its effect before the connection was lost.
        transient = isinstance(error, (ConnectionError, TimeoutError)) and lease["effect"] == "at_least_once"
        error_class = "retryable" if transient or lease.get("retry_any_throw") else "fatal"
        details = {"stack": traceback.format_exc()}
        post(route + "/fail", {"error": {"class": error_class, "message": repr(error), "details": details}})
    finally:
        ended.set()


def main():
    registration = post("/workers/register", {"worker_id": WORKER_ID, "definitions": [DEFINITION]})
    print("serving", DEFINITION["id"], flush=True)
    # Without these, this code would be given the steps of a newer version during a deploy.
    versions = {entry["id"]: [entry["version"]] for entry in registration["registered"]}
    terms = {"worker_id": WORKER_ID, "definitions": list(versions), "versions": versions, "max": 1, "wait_ms": 30_000}
    while True:
        for lease in post("/steps/claim", {**terms, "request_id": str(uuid.uuid4())})["leases"]:
            try:
                serve(lease, registration["heartbeat_ms"] / 1000)
            except Refused as refusal:
                print(f"{lease['step_key']}: {refusal}", file=sys.stderr)


if __name__ == "__main__":
    main()
