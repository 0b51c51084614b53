"""Runs the fake provider in a thread, so that a test can script it and read what it received."""

import argparse
import asyncio
import io
import json
import threading

from tests.support.fake_provider import HOST, Connection, Provider, Rule


class FakeServer:
    """`options` holds the fake provider's flags (`latency_ms`, `fault_rate`, ...) and may be changed at any time."""

    def __init__(self):
        self.options = argparse.Namespace(
            latency_ms=0.0, sigma=0.0, fault_rate=0.0, seed=0, rate_limit=0, rate_window=60.0
        )
        self._log = io.StringIO()
        self._provider = Provider(self.options, [], self._log)
        self._loop = asyncio.new_event_loop()
        self._connections = []
        # All of it runs on its own thread, since Playwright may be running a loop on this one.
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        listening = self._loop.create_server(self._connect, HOST, 0, backlog=1024)
        self._server = asyncio.run_coroutine_threadsafe(listening, self._loop).result()
        self.url = f"http://{HOST}:{self._server.sockets[0].getsockname()[1]}/v1"
        self.env = {
            "OPENROUTER_BASE_URL": self.url,
            "OPENROUTER_API_KEY": "sk-or-fake-key",
            "OPENAI_BASE_URL": self.url,
            "OPENAI_API_KEY": "sk-fake-key",
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._close)
        self._thread.join()
        self._loop.close()

    def script(self, *replies, model=None, contains=None):
        """Adds a rule ahead of the others. A reply is its text, or a dict as the fake provider describes."""
        planned = [{"content": reply} if isinstance(reply, str) else reply for reply in replies]
        self._provider.rules.insert(0, Rule(planned, model, contains))

    @property
    def stats(self):
        return self._provider.stats

    @property
    def requests(self):
        """Each request to a model so far: its `time`, `authorization`, `path` and `body`."""
        return [json.loads(line) for line in self._log.getvalue().splitlines()]

    def _connect(self):
        self._connections.append(Connection(self._provider))
        return self._connections[-1]

    def _close(self):
        self._server.close()
        for connection in self._connections:
            if hasattr(connection, "transport"):
                connection.transport.abort()
        self._loop.call_soon(self._loop.stop)
