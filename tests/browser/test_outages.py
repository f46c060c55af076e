"""A rendered visit follows the same rule on outages as any other."""

from threading import Event

from tests.support.sites import DROP, Answer, page


def test_an_outage_costs_neither_a_document_nor_a_script(serve, start_crawl):
    down, begins_at = Event(), ["/app.js", "/next"]

    def answer(seen):
        if begins_at and seen.target == begins_at[0]:
            del begins_at[0]
            down.set()
        if down.is_set():
            return DROP
        if seen.target == "/app.js":
            return Answer("document.title = 'ran'", headers={"Content-Type": "text/javascript"})
        return page("/next", body="<script src=/app.js></script>")

    running = start_crawl(serve({"*": answer}).url, render=True, settings={"RETRY_TIMES": 0})
    for outages in (1, 2):
        running.wait_for_log("Pausing", times=outages)
        down.clear()
    run = running.wait()
    assert run.status == 0, run.err
    assert run.rows("SELECT status, error, title FROM pages") == [(200, None, "ran")] * 2
