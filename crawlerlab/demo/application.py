"""The states of the single-page application. Its script is driven by this table."""

import json
from typing import NamedTuple

ROOT = "/app/"


class AppState(NamedTuple):
    name: str
    """The `data-state` of the element `#app` while the state shows."""
    route: str | None
    """The state's own address, if it has one."""
    parent: str | None
    control: str
    """What leads here from the parent: a `button`, a `div` with a listener, an element with an
    `onclick` attribute, or an `anchor`."""
    markup: str

    @property
    def title(self) -> str:
        return f"Planner: {self.name}"


STATES = (
    AppState(
        "overview", ROOT, None, "",
        "<p>Plan a season of observing, baking, planting and sailing in one place.</p>"
        '<div class="tiles"><div><b>3</b> open tasks</div><div><b>12</b> done this month</div>'
        "<div><b>2</b> outings ahead</div></div>",
    ),
    AppState(
        "tasks", "/app/tasks", "overview", "button",
        "<table><tr><th>Task</th><th>Due</th></tr><tr><td>Align the finder scope</td>"
        "<td>Monday</td></tr><tr><td>Feed the starter</td><td>Tuesday</td></tr>"
        "<tr><td>Prune the apple tree</td><td>Saturday</td></tr></table>",
    ),
    AppState(
        "details", None, "tasks", "button",
        "<dl><dt>Task</dt><dd>Align the finder scope on a distant chimney</dd><dt>Needs</dt>"
        "<dd>Daylight and a small screwdriver</dd><dt>Takes</dt><dd>Twenty minutes</dd></dl>",
    ),
    AppState(
        "history", None, "details", "div",
        "<ol><li><time>3 March</time> Created</li><li><time>5 March</time> Put off for cloud</li>"
        "<li><time>9 March</time> Put off again for rain</li></ol>",
    ),
    AppState(
        "reports", "/app/#/reports", "overview", "anchor",
        '<figure><meter value="0.8"></meter><meter value="0.45"></meter><meter value="0.6">'
        "</meter><figcaption>Share of tasks finished in the last three weeks</figcaption></figure>",
    ),
    AppState(
        "yearbook", "/app/#/reports/yearbook", "reports", "anchor",
        "<article><h2>The year in figures</h2><blockquote>Forty loaves, nine clear nights and one "
        "capsize.</blockquote><blockquote>The tomatoes did well.</blockquote></article>",
    ),
    AppState(
        "settings", None, "overview", "div",
        "<ul><li><strong>Week starts</strong> on Monday</li><li><strong>Units</strong> are metric"
        "</li><li><strong>Reminders</strong> come the evening before</li></ul>",
    ),
    AppState(
        "storage", None, "settings", "button",
        '<section><h3>Space used</h3><progress value="0.3"></progress><pre>tasks   12 kB\n'
        "notes   48 kB</pre><pre>photos 240 kB</pre></section>",
    ),
    AppState(
        "help", None, "overview", "onclick",
        "<aside><h4>Keyboard</h4><p><kbd>N</kbd> would add a task, if this were real.</p>"
        "<p><kbd>Esc</kbd> would close it again.</p></aside>",
    ),
)  # fmt: skip


def data_script() -> str:
    states = [{**state._asdict(), "title": state.title} for state in STATES]
    return f"const STATES = {json.dumps(states)};\n"
