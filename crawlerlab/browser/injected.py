"""Our scripts inside the page."""

import json
import secrets
from importlib.resources import files

KEY = f"_{secrets.token_hex(8)}"
"""The name by which they are reached. It is their source URL too, so that none is recorded."""

MARK = f"\n//# sourceURL={KEY}"


def source() -> str:
    texts = (
        files(__package__).joinpath(name).read_text("utf-8") for name in ("sockets.js", "probe.js")
    )
    return "".join(f"{text}({json.dumps(KEY)});\n" for text in texts) + MARK
