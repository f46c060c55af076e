from random import Random

from crawlerlab.similarity.sketch import originals, resemblance, sketch_of, text_sketch
from tests.similarity.pages import page


def runs(words):
    return set(zip(words, words[1:], words[2:], strict=False))


def text(random, length):
    return [b"w%d" % random.randrange(2000) for _ in range(length)]


def edited(random, words, share):
    return [b"x%d" % n if random.random() < share else word for n, word in enumerate(words)]


def test_the_estimate_is_near_the_exact_share():
    random, errors = Random(1), []
    for _ in range(200):
        first = text(random, random.choice([40, 200, 1000]))
        second = edited(random, first, random.uniform(0, 0.2))
        exact = len(runs(first) & runs(second)) / len(runs(first) | runs(second))
        errors.append(resemblance(sketch_of(first), sketch_of(second)) - exact)
    assert abs(sum(errors)) / len(errors) < 0.02
    assert max(map(abs, errors)) < 0.15


def test_a_shared_menu_does_not_outweigh_an_article_without_spaces():
    def chinese(seed, length):
        return "".join(map(chr, Random(seed).choices(range(0x4E00, 0x5000), k=length)))

    menu = "<meta charset=utf-8>" + "".join(f"<li>{chinese(n, 2)}" for n in range(40))
    first, edit, other = (
        text_sketch(page(f"{menu}<p>{chinese(seed, length)}"))
        for seed, length in [("A", 600), ("A", 590), ("B", 600)]
    )
    assert resemblance(first, other) < 0.2 < 0.9 < resemblance(first, edit)


def test_copies_are_found_among_texts_that_share_half_their_words():
    random = Random(2)
    shared = text(random, 150)
    texts = [shared + text(random, 150) for _ in range(200)]
    texts += [edited(random, words, 0.005) for words in texts[:50]]
    assert originals(list(map(sketch_of, texts)), 0.8) == {200 + n: n for n in range(50)}


def test_a_long_text_is_known_by_its_middle_whatever_surrounds_it():
    random = Random(3)
    menu, banner, article, other = (
        b" ".join(text(random, n)).decode() for n in (900, 80, 4000, 4000)
    )
    first, copy, unlike = (
        text_sketch(page(f"<p>{menu} {own} {menu}<script>{other}</script>"), spare_tree=False)
        for own in (article, f"{banner} {article}", other)
    )
    assert resemblance(first, unlike) < 0.1 < 0.8 < resemblance(first, copy)
