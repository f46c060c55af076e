from crawlerlab.web.execution import executed_ranges


def test_the_innermost_block_decides():
    blocks = [(30, 40, True), (0, 100, True), (20, 60, False), (60, 70, True), (90, 100, False)]
    assert executed_ranges(blocks) == [(0, 20), (30, 40), (60, 90)]
