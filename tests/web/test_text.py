import tracemalloc
from random import Random

from crawlerlab.web import text
from crawlerlab.web.page import Page


def test_text_is_spaced_alike_wherever_it_is_cut(monkeypatch):
    monkeypatch.setattr(text, "_PIECE_CHARACTERS", 3)
    random = Random(0)
    for _ in range(2_000):
        given = "".join(random.choices("ab \n\xa0", k=random.randrange(20)))
        assert text.single_spaced(given) == " ".join(given.split())


def test_a_long_text_is_never_a_list_of_all_its_words(monkeypatch):
    monkeypatch.setattr(text, "_PIECE_CHARACTERS", 1_000)
    page = Page("http://example.org/", b"word " * 200_000)
    tracemalloc.start()
    try:
        assert len(page.text) == len(page.body) - 1
        assert tracemalloc.get_traced_memory()[1] < 8 * len(page.body)
    finally:
        tracemalloc.stop()
