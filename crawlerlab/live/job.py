"""One command's hold on a run: its inputs, its file and, if it has no target, the demo site."""

import dataclasses
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from crawlerlab.errors import InputError
from crawlerlab.live.credentials import Credentials
from crawlerlab.live.inputs import DEMO, read_inputs
from crawlerlab.live.network import Manners
from crawlerlab.live.opening import choose_path, resume
from crawlerlab.policy import OPTIONS, Policy
from crawlerlab.store.manifest import new_manifest
from crawlerlab.store.writer import RunWriter
from crawlerlab.web import limits
from crawlerlab.web.sitelists import Entry


class Job:
    """Raises `InputError`, with nothing changed, if the run cannot go ahead."""

    def __init__(
        self, spider: str, policy: Policy, manners: Manners, folder: Path, **notes: object
    ) -> None:
        """`notes` are further keys for the manifest."""
        self.credentials = Credentials(policy)
        inputs = read_inputs(policy)
        self.starts = inputs.starts
        self.demo_url: str | None = None
        self.bad_entries = [entry for entry in inputs.entries if entry.problem]
        if policy.shard:
            notes["layout_hash"] = inputs.layout_hash
        manifest = new_manifest(
            spider, policy, input_hash=inputs.hash, **_describe(policy, manners), **notes
        )
        is_demo = not policy.url and not policy.sites
        with ExitStack() as stack:
            path = choose_path(policy, manifest, folder)
            self.writer = stack.enter_context(RunWriter(path, overwrite=policy.overwrite))
            self.resumed = not self.writer.is_new
            self.has_work = self.writer.is_new or resume(self.writer, policy, manifest)
            entries = inputs.entries
            if is_demo and self.has_work:
                # The stored URLs hold the port, so a resumed run needs the same one.
                port = self.writer.manifest["demo"] if self.resumed else 0
                self.demo_url, manifest["demo"] = _serve_demo(stack, port)
                entries = [Entry(DEMO, (self.demo_url,))]
            if self.writer.is_new:
                self.writer.create(manifest, entries)
            self._resources = stack.pop_all()

    def close(self) -> None:
        self._resources.close()


def _serve_demo(stack: ExitStack, port: int) -> tuple[str, int]:
    from crawlerlab.demo import serve

    try:
        server = stack.enter_context(serve(port=port))
    except OSError as error:
        raise InputError(
            f"The demo site cannot listen on port {port} ({error.strerror}). "
            "Free the port, or start afresh with -a overwrite=true."
        ) from None
    return server.url, server.port


def _describe(policy: Policy, manners: Manners) -> dict[str, Any]:
    pace = dataclasses.asdict(manners)
    secrets = [name for name, option in OPTIONS.items() if option.role == "secret"]
    stated = {
        name.lower(): value for name, value in vars(limits).items() if name.startswith("MAX_")
    }
    return {
        "user_agent": pace.pop("user_agent"),
        "limits": stated | {name: pace.pop(name) for name in ("max_body_bytes", "max_redirects")},
        "pace": pace,
        "credentials": [n for n in (*secrets, "login", "storage_state") if getattr(policy, n)],
    }
