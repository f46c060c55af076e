"""Serves the demo site on TESTBED_PORT, with one record of executed lines for each request."""

import asyncio
import os
import threading
from contextlib import ExitStack

from crawlerlab.demo import server
from crawlerlab.experiments.probes import VISIT_HEADER
from crawlerlab.experiments.probes.wsgi import Probe


def main() -> None:
    probe = Probe(omit=[server.__file__])  # what the server runs depends on the connections
    recording = ExitStack()

    def on_request(request: server.HttpRequest) -> None:
        """The answer is made in this turn of the event loop, so the record ends with the turn."""
        recording.close()
        visit = request.headers.get(VISIT_HEADER.lower(), "")
        recording.enter_context(probe.record(visit, request.target))
        asyncio.get_running_loop().call_soon(recording.close)

    with server.serve(port=int(os.environ["TESTBED_PORT"]), on_request=on_request):
        threading.Event().wait()


if __name__ == "__main__":
    main()
