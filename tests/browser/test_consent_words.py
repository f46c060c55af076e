"""What the labels of buttons are taken to offer."""

import tomllib
from importlib.resources import files

from playwright.sync_api import sync_playwright

from crawlerlab.browser.chromium import find_chromium

LABELS = {
    "accept": """Accept all cookies|I agree|Allow all|Accept & close|Alle akzeptieren|Ich stimme zu
        |Tout accepter|J’accepte|Aceptar y continuar|Accetta tutto|Aceitar todos|Alles accepteren
        |Zgadzam się|Godkänn alla|Hyväksy kaikki|Přijmout vše|Elfogadom|Αποδοχή όλων|Приемам
        |Accept recommended settings|Accept non-essential cookies""",
    "reject": """Reject all|I do not agree|Don't accept|Only necessary|Accept only essential cookies
        |Reject non-essential|Use necessary cookies only|Continue without accepting|Alle ablehnen
        |Nur notwendige Cookies akzeptieren|Nicht zustimmen|Continuer sans accepter|Tout refuser
        |No acepto|Solo necesarias|Rifiuta|Niet akkoord|Odrzuć wszystkie|Avvisa alla|Nesouhlasím
        |Kun nødvendige|Nem fogadom el|I do not consent|No, decline""",
    "yes": "OK|Got it!|That's ok|Verstanden",
    "no": "No thanks|Nein danke",
    "save": "Save settings|Accept selected|Confirm my choices|Auswahl erlauben",
    "settings": "Manage preferences|Cookie settings|Let me choose|Einstellungen|Manage or reject",
    "close": "×|Close",
    None: """Accept invitation|Reject and subscribe|Ablehnen für 2,99 €|Strictly necessary cookies
        |Accept essential and analytics|Read our cookie policy|Log in""",
}


def test_labels_are_understood(serve):
    folder = files("crawlerlab.browser.consent")
    words = tomllib.loads(folder.joinpath("words.toml").read_text("utf-8"))
    finder = folder.joinpath("banner.js").read_text("utf-8")
    expected = {
        text.strip(): meaning for meaning, texts in LABELS.items() for text in texts.split("|")
    }
    judge = f"""([words, labels]) => {{
        const {{ offerOf }} = {finder}(words);
        const button = value => Object.assign(document.createElement("input"), {{ value }});
        return labels.map(label => offerOf(button(label)).meaning);
    }}"""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            **find_chromium(None).launch_options({}, serve({}).port)
        )
        meanings = browser.new_page().evaluate(judge, [words, list(expected)])
    assert dict(zip(expected, meanings, strict=True)) == expected
