"""Tests docs/python/stint.py against the service in STINT_DIR."""

import collections
import contextlib
import threading
import unittest

import stint


class Forgetful(stint.Client):
    """Loses the answer to every other request of each sort, after the service has acted on it."""

    def __init__(self):
        super().__init__()
        self.sent, self.lost = collections.Counter(), collections.Counter()

    def _exchange(self, method, target, body, headers):
        data = super()._exchange(method, target, body, headers)
        sort = target.partition("?")[0].rpartition("/")[2]
        self.sent[sort] += 1
        if self.sent[sort] % 2:
            self.lost[sort] += 1
            raise stint.Error("outcome_unknown", "the answer was lost")
        return data


@contextlib.contextmanager
def working(client, handlers, **options):
    worker = stint.Worker(client, handlers, **options)
    thread = threading.Thread(target=worker.run)
    thread.start()
    try:
        yield
    finally:
        worker.stop()
        thread.join()


class Test(unittest.TestCase):
    client = stint.Client()

    def test_lost_answers_neither_repeat_nor_lose_a_job(self):
        client, ran = Forgetful(), []

        def echo(job):
            ran.append(job.id)
            job.write(b"out:")
            job.write(job.payload)
            return job.payload

        payloads = [bytes([n, 255]) for n in range(6)]
        ids = [client.submit(kind="echo", payload=payload)["id"] for payload in payloads[:3]]
        ids += [answer["id"] for answer in client.submit_batch({"kind": "echo", "payload": payload} for payload in payloads[3:])]
        with working(client, {"echo": echo}, concurrency=2):
            self.assertEqual([self.client.wait(id)["state"] for id in ids], ["succeeded"] * 6)
        self.assertEqual([job["id"] for job in client.list(kind="echo")], ids)
        self.assertEqual(sorted(ran), ids)
        self.assertEqual([client.result(id) for id in ids], payloads)
        self.assertEqual([client.output(id) for id in ids], [b"out:" + payload for payload in payloads])
        self.assertLessEqual({"jobs", "batch", "attach", "claim", "stdout", "report"}, set(client.lost))

    def test_endings(self):
        started = threading.Event()

        def act(job):
            if job.payload == b"raise":
                raise ValueError("oops")
            if job.payload == b"refuse":
                raise stint.Permanent("never")
            if job.payload == b"huge":
                return b"x" * (stint.MIB + 1)
            if job.payload == b"number":
                return 5
            if job.payload == b"cancel":
                job.progress(0.5, "half")
                started.set()
            job.stopping.wait()
            job.check()

        def ending(payload, **policy):
            job = self.client.wait(self.client.submit(kind="act", payload=payload, attempts=2, retry_delay="0s", **policy)["id"])
            return job["state"], job["attempt"]

        with working(self.client, {"act": act}):
            self.assertEqual(ending("raise", key="raise"), ("failed", 2))
            self.assertIn(b"ValueError: oops", self.client.output(self.client.show(key="raise")["id"], "stderr"))
            for payload in ("refuse", "huge", "number"):
                self.assertEqual(ending(payload), ("failed", 1))
            self.assertEqual(ending("slow", timeout="20ms"), ("failed", 2))
            id = self.client.submit(kind="act", payload="cancel")["id"]
            started.wait()
            self.assertEqual(self.client.wait(id, timeout=0)["progress"], {"fraction": 0.5, "text": "half"})
            self.client.cancel(id)
            self.assertEqual(self.client.wait(id)["state"], "canceled")

    def test_a_pipeline_from_a_command(self):
        first = self.client.submit(argv=["echo", "a b"])["id"]
        second = self.client.submit(kind="double", payload="21", after=[first])["id"]
        third = self.client.submit(kind="join", payload="", after=[second])["id"]
        with working(self.client, {"join": lambda job: job.parent_result(job.after[0]) + b"!"}):
            self.client.wait(third)
        self.assertEqual((self.client.output(first), self.client.result(third)), (b"a b\n", b"42!"))

    def test_errors_have_names(self):
        for name, call in [
            ("not_found", lambda: self.client.show(10**9)),
            ("invalid", lambda: self.client.submit(kind="double", payload="x")),
            ("too_large", lambda: self.client.submit(kind="k", payload="x" * 17 * stint.MIB)),
            ("unavailable", lambda: stint.Client(self.client.path + ".none", resend_for=0).submit(kind="k", payload="")),
        ]:
            with self.subTest(name), self.assertRaises(stint.Error) as caught:
                call()
            self.assertEqual(caught.exception.name, name)


unittest.main()
