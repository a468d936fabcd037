"""A client and a long-lived worker for Stint, over its HTTP socket.

Copy this one file into your project. It needs Python 3.8 on Linux, and nothing else.

    client = stint.Client()
    job = client.submit(kind="upper", payload="hello")
    client.wait(job["id"])
    print(client.result(job["id"]))

    stint.Worker(client, {"upper": lambda job: job.payload.upper()}).run()

Every call is sent again when its answer is lost, in a way that cannot add a second job.
"""

import base64
import http.client
import json
import os
import signal
import socket
import struct
import threading
import time
import traceback
import urllib.parse
import uuid

MIB = 1 << 20  # bounds a result, and one piece of output
BATCH = 4096  # bounds the jobs of one request
FOREVER = float("inf")


class Error(Exception):
    """A refusal. `name` is its stable name, such as "full"; `key` settles an "outcome_unknown"."""

    def __init__(self, name, detail, key=None):
        super().__init__(f"{name}: {detail}")
        self.name, self.key = name, key


class Permanent(Exception):
    """Raised by a handler, it fails the job without another attempt."""


class Stopped(Exception):
    """Raised by Attempt.check when the attempt should stop."""


def default_socket():
    """Returns the HTTP socket that STINT_SOCKET or STINT_DIR leads to, or else the default one. No config file is read."""
    state = os.environ.get("XDG_STATE_HOME", "")
    state = state if os.path.isabs(state) else os.path.expanduser("~/.local/state")
    directory = os.environ.get("STINT_DIR") or os.path.join(state, "stint")
    main = os.environ.get("STINT_SOCKET")
    if main and os.path.exists(main + ".http"):
        return main + ".http"
    if main and os.path.basename(main) != "stint.sock":
        return main + ".http"  # http.sock there may be another service's
    return os.path.join(os.path.dirname(main) if main else directory, "http.sock")


class _Connection(http.client.HTTPConnection):
    def __init__(self, path, trust):
        super().__init__("stint")
        self.path, self.trust = path, trust

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        # A socket address is short, so a deep directory is reached through a descriptor.
        directory = os.open(os.path.dirname(self.path), os.O_PATH | os.O_CLOEXEC)
        try:
            self.sock.connect(f"/proc/self/fd/{directory}/{os.path.basename(self.path)}")
        finally:
            os.close(directory)
        _, uid, _ = struct.unpack("iII", self.sock.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        if uid not in (0, os.geteuid(), *self.trust):
            raise Error("forbidden", f"{self.path} is served by user {uid}, whom you do not trust; nothing was sent")

    def __del__(self):
        self.close()


class Client:
    """A connection that outlasts the service's restarts. It is safe for many threads.

    `trust` lists the uids, besides yours and root's, that may be running the service.
    `resend_for` is how many seconds a call keeps trying. Waits and workers never give up.
    """

    def __init__(self, path=None, trust=(), resend_for=30):
        self.path, self.trust, self.resend_for = os.path.abspath(path or default_socket()), trust, resend_for
        self._local = threading.local()

    def call(self, method, path, body=None, params=None, key=None, patience=None, raw=False):
        """Sends any request, until it is answered or `patience` seconds of trying have passed."""
        patience = self.resend_for if patience is None else patience
        headers = {"Idempotency-Key": key} if key else {}
        if body is not None and not isinstance(body, bytes):
            body, headers["Content-Type"] = json.dumps(body).encode(), "application/json"
        params = {name: value for name, value in (params or {}).items() if value is not None}
        first_sent, failing_since, unsure, pause = time.monotonic(), None, False, 0.005
        while True:
            try:
                data = self._exchange(method, path + "?" + urllib.parse.urlencode(params, doseq=True), body, headers)
                return data if raw else json.loads(data) if data else None
            except Error as error:
                if error.name not in ("unavailable", "outcome_unknown"):
                    raise
                unsure = unsure or error.name == "outcome_unknown"
                failing_since = failing_since or time.monotonic()
                if time.monotonic() - failing_since >= patience:
                    name = "outcome_unknown" if unsure and method != "GET" else "unavailable"
                    raise Error(name, str(error).partition(": ")[2], key) from error
            time.sleep(pause)
            pause = min(2 * pause, 0.2)
            if key:
                params["resent_after"] = f"{time.monotonic() - first_sent:.3f}s"

    def _exchange(self, method, target, body, headers):
        if getattr(self._local, "pid", None) != os.getpid():  # a new thread, or a forked child
            self._local.connection, self._local.pid = _Connection(self.path, self.trust), os.getpid()
        connection, failure = self._local.connection, "unavailable"
        try:
            if connection.sock is None:
                connection.connect()
            failure = "outcome_unknown"
            try:
                connection.request(method, target, body, headers)
            except BrokenPipeError:
                pass  # the service may have said why it stopped reading
            response = connection.getresponse()
            data = response.read()
        except BaseException as error:
            connection.close()
            if isinstance(error, PermissionError):
                raise Error("forbidden", f"{self.path}: {error}") from error
            if isinstance(error, (OSError, http.client.HTTPException)):
                raise Error(failure, f"no answer from {self.path}: {error}") from error
            raise
        if response.status >= 400:
            problem = json.loads(data)
            raise Error(problem["error"], problem["detail"], problem.get("key"))
        return data

    def submit(self, wait_for_room=None, **job):
        """Returns the answer, with "id", once the job is on disk. The fields are those of a batch file."""
        if job.get("key"):
            try:
                return self.call("POST", "/v1/jobs", _job(job), {"wait_for_room": wait_for_room})
            except Error as error:
                error.key = job["key"]
                raise
        params = {"wait_for_room": wait_for_room, "library_key": "true"}
        return {**self.call("POST", "/v1/jobs", _job(job), params, key=uuid.uuid4().hex), "duplicate": False}

    def submit_batch(self, jobs, wait_for_room=None):
        """Submits up to BATCH jobs in one commit. Each gets an answer, or a problem that has "error"."""
        params = {"wait_for_room": wait_for_room, "library_key": "true"}
        return self.call("POST", "/v1/jobs/batch", {"jobs": [_job(job) for job in jobs]}, params, key=uuid.uuid4().hex)["jobs"]

    def show(self, id=None, key=None):
        return self.call("GET", f"/v1/jobs/{id}") if key is None else self.call("GET", "/v1/job", params={"key": key})

    def list(self, **filters):
        """Yields every job that matches: state, queue, label, since, kind, owner, group."""
        page = {"next": 1}
        while "next" in page:
            page = self.call("GET", "/v1/jobs", params={**filters, "from": page["next"], "limit": 1000})
            yield from page["jobs"]

    def wait(self, id, timeout=FOREVER):
        """Returns the job once it is final or unknown, or as it stands after `timeout` seconds."""
        ends = time.monotonic() + timeout
        while True:
            left = max(ends - time.monotonic(), 0)
            job = self.call("GET", f"/v1/jobs/{id}/wait", params={"within": f"{min(left, 60):.3f}s"}, patience=left)
            if job["state"] not in ("accepted", "running") or time.monotonic() >= ends:
                return job

    def result(self, id):
        return self.call("GET", f"/v1/jobs/{id}/result", raw=True)

    def output(self, id, stream="stdout", attempt=None):
        return self.call("GET", f"/v1/jobs/{id}/output/{stream}", params={"attempt": attempt}, raw=True)

    def cancel(self, id):
        return self.call("POST", f"/v1/jobs/{id}/cancel")

    def retry(self, id):
        return self.call("POST", f"/v1/jobs/{id}/retry")

    def resolve(self, id, attempt, verdict, note):
        """Settles an unknown job as "not-applied", "succeeded" or "failed"."""
        return self.call("POST", f"/v1/jobs/{id}/resolve", {"attempt": attempt, "as": verdict, "note": note})


def _job(fields):
    job = dict(fields)
    for name in ("payload", "stdin"):
        if isinstance(job.get(name), bytes):
            job[name + "_base64"] = base64.b64encode(job.pop(name)).decode()
    if "argv" in job or "shell" in job:
        job["dir"] = os.path.abspath(job.get("dir", "."))
    return job


def _bytes(data):
    return data.encode() if isinstance(data, str) else bytes(memoryview(data))


class Attempt:
    """One try of a job: id, attempt, kind, queue, key, after (its parents' ids) and payload (bytes)."""

    def __init__(self, worker, job):
        self.id, self.attempt, self.kind, self.queue, self.key = (job[name] for name in ("id", "attempt", "kind", "queue", "key"))
        self.after = job.get("after", [])
        self.payload = job["payload"].encode() if "payload" in job else base64.b64decode(job.get("payload_base64", ""))
        self.stopping = threading.Event()  # set when the attempt should stop
        self.cause = None  # then "canceled", "deadline", "timeout" or "stale"
        self._worker, self._written, self._writing = worker, {"stdout": 0, "stderr": 0}, threading.Lock()
        # These run here, so that they hold while the service is down.
        self._timers = [
            threading.Timer(job[cause + "_seconds"], self._stop, [cause]) for cause in ("timeout", "deadline") if cause + "_seconds" in job
        ]

    def _stop(self, cause):
        self.cause = self.cause or cause
        self.stopping.set()

    def check(self):
        """Raises Stopped if the attempt should stop. A long handler calls it now and then."""
        if self.stopping.is_set():
            raise Stopped(self.cause)

    def write(self, data, stream="stdout"):
        """Adds to the job's output, and returns once it is on disk."""
        data, path = _bytes(data), f"{self._worker._path}/jobs/{self.id}/output/{stream}"
        with self._writing:
            for at in range(0, len(data), MIB):
                piece, params = data[at : at + MIB], {"attempt": self.attempt, "offset": self._written[stream]}
                self._worker.client.call("PUT", path, piece, params, patience=FOREVER)
                self._written[stream] += len(piece)

    def progress(self, fraction=None, text=""):
        """Says how far the attempt is, from 0 to 1. It is not resent."""
        try:
            body = {"attempt": self.attempt, "fraction": fraction, "text": text}
            self._worker.client.call("PUT", f"/v1/jobs/{self.id}/progress", body, patience=0)
        except Error as error:
            if error.name in ("invalid", "too_large"):
                raise

    def parent_result(self, parent):
        return self._worker.client.call("GET", f"/v1/jobs/{parent}/result", params={"child": self.id}, patience=FOREVER, raw=True)


class Worker:
    """Runs handlers[kind](attempt) for each job, on up to `concurrency` threads.

    A handler returns the result: bytes, text or None. An exception is a temporary failure,
    unless it is Permanent.
    """

    def __init__(self, client, handlers, queues=(), concurrency=1):
        self.client, self.handlers, self.queues, self.concurrency = client, handlers, list(queues), concurrency
        self._path = "/v1/workers/" + uuid.uuid4().hex
        self._held = {}  # by (id, attempt): received, and no report answered yet
        self._changed = threading.Condition()
        self._epoch, self._attached, self._stopping, self._done = 0, False, False, threading.Event()

    def stop(self):
        """Has run() claim no more, finish what it holds, and return."""
        self._stopping = True

    def run(self):
        """Works until stop() or, on the main thread, SIGTERM or Ctrl-C. A second signal is not caught."""
        previous = {}

        def restore():
            for number, handler in previous.items():
                signal.signal(number, handler)

        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                previous[number] = signal.signal(number, lambda *_: (self.stop(), restore()))
        threading.Thread(target=self._beat, daemon=True).start()
        try:
            while not self._stopping:
                self._claim()
            if not self._attached:
                self._attach()
            with self._changed:
                self._changed.wait_for(lambda: not self._held)
        finally:
            self._done.set()
            restore()

    def _try(self, action, body, within=None):
        """Returns the answer, or None if the service is out of reach."""
        try:
            return self.client.call("POST", f"{self._path}/{action}", body, {"within": within}, patience=0)
        except Error as error:
            if error.name not in ("unavailable", "outcome_unknown"):
                raise
            time.sleep(0.1)
            return None

    def _list_held(self):
        with self._changed:
            return [{"id": a.id, "attempt": a.attempt, "stopping": a.stopping.is_set()} for a in self._held.values()]

    def _attach(self):
        # The service releases what it started for us and we do not list, and gives nothing
        # to a claim of an earlier epoch. Only the claiming thread attaches, so the list is whole.
        self._epoch += 1
        name = f"{socket.gethostname()}:{os.getpid()}"
        self._attached = self._try("attach", {"epoch": self._epoch, "held": self._list_held(), "name": name}) is not None

    def _claim(self):
        if not self._attached:
            return self._attach()
        with self._changed:
            if not self._changed.wait_for(lambda: len(self._held) < self.concurrency, timeout=1):
                return
            free = min(self.concurrency - len(self._held), BATCH)
        # A claim is never just sent again: jobs in an answer that was lost would stay ours.
        reply = self._try("claim", {"epoch": self._epoch, "kinds": list(self.handlers), "queues": self.queues, "max": free}, "1s")
        if reply is None:
            self._attached = False
            return
        for job in reply["jobs"]:
            attempt = Attempt(self, job)
            with self._changed:
                self._held[attempt.id, attempt.attempt] = attempt
            threading.Thread(target=self._work, args=[attempt], daemon=True).start()
        if reply.get("idle") == "stopped":
            time.sleep(0.1)  # a service that is stopping answers at once

    def _beat(self):
        # The service holds a heartbeat for a third of a lease, or until it has a stop to pass on.
        while not self._done.is_set():
            reply = self._try("heartbeat", {"held": self._list_held()}, "60s")
            for notice in reply["stop"] if reply else []:
                attempt = self._held.get((notice["id"], notice["attempt"]))
                if attempt:
                    attempt._stop(notice["cause"])
                else:
                    time.sleep(0.005)  # it overtook the answer to our claim, and will come again

    def _work(self, attempt):
        try:
            report = {"id": attempt.id, "attempt": attempt.attempt, **self._outcome(attempt)}
            self.client.call("POST", self._path + "/report", {"reports": [report]}, patience=FOREVER)
        finally:
            with self._changed:
                del self._held[attempt.id, attempt.attempt]
                self._changed.notify()

    def _outcome(self, attempt):
        if self._stopping:
            return {"outcome": "released"}
        for timer in attempt._timers:
            timer.start()
        try:
            result = self.handlers[attempt.kind](attempt)
        except Permanent as error:
            return {"outcome": "permanent_failure", "reason": str(error)[:4096]}
        except Stopped:
            if attempt.cause == "timeout":
                return {"outcome": "temporary_failure", "reason": "timed out"}
            return {"outcome": "lost" if attempt.cause == "stale" else "stopped"}
        except Exception as error:
            try:
                attempt.write(traceback.format_exc().encode(errors="backslashreplace"), "stderr")
            except Error:
                pass  # the reason below still says what happened
            return {"outcome": "temporary_failure", "reason": f"{type(error).__name__}: {error}"[:4096]}
        finally:
            for timer in attempt._timers:
                timer.cancel()
        # The work is done, so a result that cannot be kept must not cause another attempt.
        try:
            result = b"" if result is None else _bytes(result)
        except (TypeError, UnicodeError):
            return {"outcome": "permanent_failure", "reason": f"the handler returned a {type(result).__name__}, not bytes or text"}
        if len(result) > MIB:
            return {"outcome": "permanent_failure", "reason": f"the result is {len(result)} bytes, and may be at most {MIB}"}
        return {"outcome": "succeeded", "result_base64": base64.b64encode(result).decode()}
