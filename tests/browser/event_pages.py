"""A page for each way to act. Acting on it requests `/found/NAME`, or reveals a link to that."""

# No URL stands whole in a page, so only the action can find it.
_START = """<!doctype html><meta charset=utf-8><script>
const url = name => `/${[..."dnuof"].reverse().join("")}/${name}`;
const tell = name => fetch(url(name));
const link = name => Object.assign(document.createElement("a"), {href: url(name), text: name});
const on = (target, type, act) => target.addEventListener(type, act);
</script><body>"""


def _listening(type_, name, markup="<p id=it>Here</p>"):
    return f"{markup}<script>on(it, '{type_}', () => tell('{name}'))</script>"


def _shadow(mode):
    return f"""<p id=host></p><script>const root = host.attachShadow({{mode: "{mode}"}});
    root.innerHTML = "<i>Here</i>";
    on(root.firstChild, "dblclick", () => tell("{mode}"))</script>"""


CASES = {
    "hover": _listening("mouseenter", "hover"),
    "unhover": _listening("mouseleave", "unhover"),
    "focus": _listening("focus", "focus", "<p id=it tabindex=0>Here"),
    "blur": _listening("blur", "blur", "<input id=it>"),
    "double": _listening("dblclick", "double"),
    "right": _listening("contextmenu", "right"),
    "tap": _listening("touchend", "tap"),
    "tick": _listening("change", "tick", "<input id=it type=checkbox>"),
    "details": _listening("toggle", "details", "<details id=it><summary>More</summary></details>"),
    "styled": """<style>#menu button {display: none} #menu:hover button {display: inline}</style>
        <p id=menu>Menu <button onclick="tell('styled')">Item</button>""",
    "key": """<script>
        on(document, "keydown", e => e.ctrlKey && e.key == "k" && tell("key"))</script>""",
    "enter": """<input onkeyup="event.keyCode == 13 && this.value && tell('enter')">""",
    "hold": """<p onmousedown="t = setTimeout(tell, 700, 'hold')"
        onmouseup="clearTimeout(t)">Hold""",
    "select": """<select onchange="this.value == 'c' && tell('select')">
        <option>a<option>b<option>c</select>""",
    "scroll": """<p style="height: 1500px"></p><p id=it>Here</p><p style="height: 1500px"><script>
        new IntersectionObserver(([e]) => e.isIntersecting && tell("scroll")).observe(it)
        </script>""",
    "timer": "<script>setTimeout(() => setTimeout(tell, 20000, 'timer'), 20000)</script>",
    "message": """<script>const source = new EventSource("/stream");
        source.onmessage = event => (source.close(), tell(event.data))</script>""",
    "drag": """<p draggable=true>Take</p><p ondrop="tell('drag')">Put""",
    "drop": """<p ondrop="event.dataTransfer.files.length && tell('drop')">Put""",
    "trusted": """<button onclick="event.isTrusted && confirm('Sure?') && tell('trusted')">Go""",
    "sent": """<form action=/plain onsubmit="tell('sent'); return false"><button>Go</form>""",
    "bare": """<form action=/plain onsubmit="a.value && tell('bare'); return false">
        <input name=a></form>""",
    "upload": """<input id=file type=file><select id=kind><option value="">Choose<option>a</select>
        <label><input id=box type=checkbox>I agree</label>
        <button onclick="file.value && kind.value && box.checked && tell('upload')">Send""",
    "history": """<button onclick="history.pushState(0, '', url('history')); this.remove()">Go""",
    "delegated": """<p class=row>Row</p><script>
        on(document, "dblclick", e => e.target.closest(".row") && tell("delegated"))</script>""",
    "open": _shadow("open"),
    "closed": _shadow("closed"),
    "framed": """<iframe srcdoc="<p id=it>Here</p><script>
        it.addEventListener('contextmenu', () => parent.eval('tell')('framed'))
        </script>"></iframe>""",
    "json": """<div><input type=email><input placeholder=Age></div><button onclick="
        const [mail, age] = [...document.querySelectorAll('input')].map(each => each.value);
        fetch(url('json'), {method: 'POST', body: JSON.stringify({mail, age})})">Send</button>""",
    "wrapped": """<div onclick="void 0"><span style="cursor: pointer"><button onclick="
        tell('wrapped')"><b>Go</b></button></span></div>""",
    "counter": """<button onclick="this.textContent = `Count ${++n}`; tell('counter')"
        >Count 0</button>
        <script>let n = 0</script>""",
    "wizard": """<p id=it>a</p><button onclick="it.append('a');
        it.innerText == 'aaaa' && (tell('wizard'), this.remove())">Next</button>""",
    "tabs": """<p><button role=tab>One</button><button role=tab>Two</button><p id=panel></p><script>
        for (const tab of document.querySelectorAll("button")) on(tab, "click", () => {
          for (const each of tab.parentNode.children) each.ariaSelected = each == tab;
          panel.replaceChildren(tab.innerText == "Two" ? link("tabs") : "One");
        })</script>""",
    "dropdown": """<button onclick="this.ariaExpanded = !(items.hidden = !items.hidden)"
        >Menu</button><p id=items hidden><button onclick="tell('dropdown')">Item</button>""",
}

LINKED = {
    "window": """<button onclick="window.open(url('window'))">Open</button>""",
    "route": """<a href="#/there">There</a><script>
        on(window, "hashchange", () => document.body.append(link("route")))</script>""",
    "popped": """<a href="#/back">Back</a><script>
        on(window, "popstate", () => document.body.append(link("popped")))</script>""",
    "root": "<p id=it></p><script>it.attachShadow({mode: 'closed'}).append(link('root'))</script>",
    "declared": """<x-y><template shadowrootmode=closed><a href=/found/declared>a</a>
        </template></x-y>""",
    "written": """<iframe id=it></iframe><script>
        it.contentDocument.body.append(link("written"))</script>""",
    "srcdoc": """<iframe srcdoc="<body><script>document.body.append(parent.eval('link')('srcdoc'))
        </script>"></iframe>""",
}
"""These need no `events=all`."""


def routes_of(cases):
    return {f"/{name}": _START + markup for name, markup in cases.items()}
