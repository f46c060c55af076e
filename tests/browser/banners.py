"""Sites with consent banners. Each loads /accepted.js from the tracker only once it is accepted."""

from tests.support.programs import npm_file
from tests.support.sites import Answer, redirect

TRACKER = "http://tracker.localhost:{port}"
OWN = f"""<script>
const tell = what => document.head.append(Object.assign(document.createElement('script'),
  {{src: `{TRACKER}/${{what}}.js?${{location.hostname}}${{location.pathname}}`}}));
const stored = localStorage.getItem('answer');
function answer(what) {{ localStorage.setItem('answer', what); tell(what) }}
tell('always');
if (stored) tell(stored);
</script>"""
FLOATING = "position: fixed; bottom: 0; background: white"


def document(body):
    return f"<!doctype html><title>site</title>{OWN}<body><a href=/inner>Inner page</a>{body}"


def button(label, what):
    return f"<button onclick=\"answer('{what}'); banner.remove()\">{label}</button>"


def banner(content, notice="We use cookies to measure our audience.", style=FLOATING):
    markup = f"<div id=banner style='{style}'><p>{notice}</p>{content}</div>"
    return f"{markup}<script>if (stored) banner.remove()</script>"


def in_shadow_root(mode):
    return f"""<div id=banner></div><script>if (!stored) setTimeout(() => {{
      const root = banner.attachShadow({{mode: '{mode}'}});
      root.innerHTML = `<div style="{FLOATING}">Usamos cookies propias y de terceros.
        <button>Aceptar todas</button><button>Rechazar todas</button></div>`;
      root.querySelectorAll('button').forEach((each, place) => each.onclick = event => {{
        if (event.isTrusted) answer(place ? 'rejected' : 'accepted'), banner.remove();
      }});
    }}, 700)</script>"""


KLARO = """<script>var klaroConfig = {acceptAll: true, services: [{name: 'ads', purposes: ['ads'],
  callback: yes => !yes && document.cookie.includes('klaro=') && tell('rejected')}]}</script>
<script defer src=/npm/klaro/dist/klaro.js></script>
<script type=text/plain data-type=text/javascript data-name=ads>tell('accepted')</script>"""
COOKIECONSENT = """<link rel=stylesheet href=/npm/vanilla-cookieconsent/dist/cookieconsent.css>
<script src=/npm/vanilla-cookieconsent/dist/cookieconsent.umd.js></script>
<script type=text/plain data-category=ads>tell('accepted')</script>
<script>CookieConsent.run({
  categories: {necessary: {enabled: true, readOnly: true}, ads: {}},
  onConsent: () => CookieConsent.acceptedCategory('ads') || tell('rejected'),
  language: {default: 'en', translations: {en: {preferencesModal: {sections: []}, consentModal: {
    title: 'We use cookies', description: 'To show advertising.',
    acceptAllBtn: 'Accept all', acceptNecessaryBtn: 'Reject all'}}}}})</script>"""
IN_FRAME = f"""<iframe id=banner style='{FLOATING}'
src=http://cmp.localhost:{{port}}/dialog></iframe>
<script>if (stored) banner.remove();
onmessage = ({{data}}) => (answer(data), banner.remove())</script>"""
DIALOG = """<p>Wir verwenden Cookies.</p>
<button onclick="parent.postMessage('accepted', '*')">Alle akzeptieren</button>
<button onclick="parent.postMessage('rejected', '*')">Nur notwendige</button>"""
SECOND_LAYER = banner(
    button("Tout accepter", "accepted")
    + """<button onclick="this.hidden = true; layer.hidden = false">Paramétrer</button>
    <div id=layer hidden><input type=checkbox checked disabled><input type=checkbox id=ads checked>
    <button onclick="answer(ads.checked ? 'accepted' : 'rejected'); banner.remove()">
    Enregistrer</button></div>"""
)
BLOCKED_VIDEO = "<p>This video needs cookies. <button onclick=tell('clicked')>Allow</button></p>"
# autoconsent's rule for Osano hides a banner that has no button to reject with.
ONLY_ACCEPT = f"""<div class=osano-cm-window><div class=osano-cm-dialog id=banner
style='{FLOATING}'>We use cookies.
<button class=osano-cm-accept onclick="answer('accepted'); banner.remove()">Accept</button>
<button onclick="answer('paid')">Reject and subscribe</button></div></div>
<script>if (stored) banner.remove()</script>"""
NO_BANNER = """<h1>Chocolate cookies</h1>
<button onclick="tell('clicked')">Accept invitation</button>
<button onclick="tell('clicked')">OK</button><footer><a href=#>Cookie settings</a></footer>
<div role=dialog>Our newsletter respects your privacy. <input type=email>
<button onclick="tell('clicked')">I agree</button></div>"""


def by_form(request):
    """The server keeps the answer, and the banner is a form that leads back to the page."""
    if request.method == "POST":
        return redirect("/", 303, headers={"Set-Cookie": request.body.decode()})
    if answer := request.headers.get("Cookie", "").partition("answer=")[2]:
        return document(f"<script>tell('{answer}')</script>")
    buttons = """<form method=post action=/answer>
    <button name=answer value=accepted>Akkoord</button>
    <button name=answer value=rejected>Niet akkoord</button></form>"""
    return document(banner(buttons, style=""))


BODIES = {
    "klaro": KLARO,
    "cookieconsent": COOKIECONSENT,
    "frame": IN_FRAME,
    "open": in_shadow_root("open"),
    "closed": in_shadow_root("closed"),
    "layers": SECOND_LAYER + BLOCKED_VIDEO,
    "only": ONLY_ACCEPT,
    "dead": banner("<button>Accept all</button><button>Reject all</button>"),
    "japanese": banner(button("同意する", "accepted"), "当サイトでは Cookie を使用しています。"),
    "none": NO_BANNER,
    "wide": "<a href=//shop.wide.localhost:{port}/>Shop</a><a href=/gone>Gone</a>" + SECOND_LAYER,
    "shop.wide": SECOND_LAYER,
}


def from_npm(target):
    kind = {"css": "text/css", "js": "text/javascript"}[target.rpartition(".")[2]]
    body = npm_file(target.removeprefix("/npm/")).read_bytes()
    return Answer(body, headers={"Content-Type": f"{kind}; charset=utf-8"})


def respond(request):
    name = request.host.removesuffix(".localhost")
    if request.target.startswith("/npm/"):
        return from_npm(request.target)
    if name == "tracker":
        cookie = f"{request.target[1:].partition('.')[0]}=1; SameSite=None; Secure"
        return Answer("0", headers={"Content-Type": "text/javascript", "Set-Cookie": cookie})
    if name == "cmp":
        return DIALOG
    if request.target not in {"/", "/inner", "/answer"}:
        return Answer("no", 404)
    return by_form(request) if name == "form" else document(BODIES[name])


def told(server):
    """What the tracker's own log holds for each site, as {site: {(answer, path)}}."""
    found = {}
    for target in server.targets("tracker.localhost"):
        what, _, page = target[1:].partition(".js?")
        name, _, path = page.partition(".localhost")
        found.setdefault(name, set()).update({(what, path)} if what != "always" else ())
    return found
