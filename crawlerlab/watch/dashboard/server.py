"""Serves the dashboard until it is interrupted."""

import logging
import signal
from collections.abc import Mapping, Sequence

from waitress.server import create_server

from crawlerlab.errors import InputError
from crawlerlab.inputs.options import as_text
from crawlerlab.watch.dashboard.access import Access
from crawlerlab.watch.dashboard.app import create_app
from crawlerlab.watch.dashboard.runner import Runner
from crawlerlab.watch.dashboard.workspace import Workspace
from crawlerlab.watch.invocation import read_invocation
from crawlerlab.watch.store.database import reading

_LARGEST_REQUEST_BYTES = 2**20


def serve(
    given: Mapping[str, object],
    settings: Sequence[str],
    access: Access,
    port: int,
    *,
    scheduled: bool,
) -> None:
    """`given` and `settings` are the `-a` and `-s` of every sweep."""
    options, policy = read_invocation(given)
    if options.recheck:
        raise InputError("recheck is for one sweep. In the dashboard, press Check all.")
    workspace = Workspace(options.list_path, options.history_path)
    workspace.refresh()
    if workspace.mistake:
        raise InputError(workspace.mistake)
    with reading(workspace.history_path):  # Refuses a file that is no history.
        pass
    arguments = [
        word for name, value in given.items() for word in ("-a", f"{name}={as_text(value)}")
    ]
    arguments += [word for setting in settings for word in ("-s", setting)]
    runner = Runner(workspace, arguments, scheduled=scheduled)
    app = create_app(workspace, runner, access, policy.network)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    # RFC 6761: these names are loopback, whatever a resolver says.
    host = "127.0.0.1" if access.host.endswith("localhost") else access.host.strip("[]")
    try:
        server = create_server(
            app, host=host, port=port, ident=None, max_request_body_size=_LARGEST_REQUEST_BYTES
        )
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. See --port.") from error
    address = f"[{host}]" if ":" in host else host
    port = getattr(server, "effective_port", port)
    print(f"The dashboard of {workspace.list_path} is at http://{address}:{port}/", flush=True)
    if not workspace.revision:
        print(f"{workspace.list_path} does not exist. The first watch that you add creates it.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    runner.start()
    try:
        server.run()
    finally:
        runner.stop()
