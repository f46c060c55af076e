"""The scripts that we inject into every page: sockets.js and probe.js."""

import json
import secrets
from importlib.resources import files

KEY = f"_{secrets.token_hex(8)}"
"""The global name under which they are called. As their source URL, it keeps them unrecorded."""

MARK = f"\n//# sourceURL={KEY}"


def source() -> str:
    texts = (
        files(__package__).joinpath(name).read_text("utf-8") for name in ("sockets.js", "probe.js")
    )
    return "".join(f"{text}({json.dumps(KEY)});\n" for text in texts) + MARK
