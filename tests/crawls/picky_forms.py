"""A site whose forms accept only what they ask for. Each leads to a page of its own under /won/."""

import re
from email import message_from_bytes
from urllib.parse import parse_qsl

from tests.support.sites import Answer, page, redirect


def _fields(request):
    content_type = request.headers["Content-Type"]
    if not content_type.startswith("multipart/"):
        return dict(parse_qsl(request.body.decode(), keep_blank_values=True))
    message = message_from_bytes(f"Content-Type: {content_type}\n\n".encode() + request.body)
    return {
        part.get_param("name", header="content-disposition"): part.get_payload(decode=True)
        for part in message.get_payload()
    }


def _fits(pattern):
    return lambda fields: re.fullmatch(pattern, fields["a"])


CODE = r"(?:INV|CRN)-(\d{2}){2}/[A-F]+"
CASES = {
    # Its controls, what it accepts, and the status and words of its refusal.
    "pattern": (f'<input name=a pattern="{CODE}">', _fits(CODE), 200, ""),
    "label": ("<label>Your e-mail <input name=a></label>", _fits(r"\w+@example\.com"), 200, ""),
    "upload": ("<input type=file name=a accept=.pdf>", lambda f: f["a"][:5] == b"%PDF-", 200, ""),
    "advice": ("<input name=a>", _fits(r"\d{6}"), 200, "It must have 6 digits"),
    "terms": ("<input name=a><input type=checkbox name=b>", lambda f: "b" in f, 422, "Agree"),
    "sparse": ("<input name=a><input name=b>", lambda f: not f["b"], 400, None),
}


def _case(name, controls, accepts, status, complaint):
    encoding = "enctype=multipart/form-data" if "type=file" in controls else ""
    form = f"<form method=post action=/{name} {encoding}>%s{controls}<button>Send</button></form>"

    def answer(request):
        if request.method == "GET":
            return page(body=form % "")
        if accepts(_fields(request)):
            return redirect(f"/won/{name}", 303)
        if complaint is None:
            return Answer("No.", status=status)
        return Answer(page(body=form % f"<p class=error>{complaint}</p>"), status=status)

    return answer


def routes():
    """What is posted at /write shows only in a listing that was visited before."""
    posts = []

    def write(request):
        if request.method == "GET":
            return page(body="<form method=post action=/write><textarea name=a></textarea></form>")
        posts.append("/won/post")
        return page(body="Thank you.")

    return {
        "/": page("/board", *(f"/{name}" for name in CASES)),
        "/board": lambda _: page("/write", *posts),
        "/write": write,
        **{f"/{name}": _case(name, *case) for name, case in CASES.items()},
        "*": page(),
    }


WON = {f"/won/{name}" for name in (*CASES, "post")}
