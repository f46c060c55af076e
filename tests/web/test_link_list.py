"""Links that are held as columns behave as the list of them does."""

import copy
import pickle

from hypothesis import given, settings
from hypothesis import strategies as st

from crawlerlab.frontier.batch import Batch
from crawlerlab.frontier.observation import Observation
from crawlerlab.web.link_list import LinkList, column_of, rows_of
from crawlerlab.web.links import Link

TEXT = st.text("a\0¶", max_size=2)
LINKS = st.lists(
    st.builds(
        Link,
        kind=st.sampled_from(["a", "img", "frame"]),
        href=TEXT,
        url=st.sampled_from([None, "http://a.localhost/", "http://b.localhost/", "mailto:a"]),
        internal=st.booleans(),
        text=TEXT,
        rel=st.none() | TEXT,
        action=st.sampled_from([None] * 9 + ["click b"]),
    ),
    max_size=8,
)


def packed(links):
    return LinkList.of_fields([field for link in links for field in link])


@settings(max_examples=200, derandomize=True, deadline=None)
@given(LINKS, LINKS, st.booleans())
def test_it_equals_the_list_after_a_trip_between_processes(first, more, was_read):
    links = packed(first)
    if was_read:
        assert links == first
    links += iter(more)
    arrived, expected = pickle.loads(pickle.dumps(links)), first + more

    assert len(arrived) == len(expected)
    assert list(rows_of(arrived)) == expected
    assert column_of(arrived, "text") == [link.text for link in expected]
    assert [link.href for link in copy.copy(arrived)] == [link.href for link in expected]
    assert [*first[:1], *arrived] == first[:1] + arrived


@settings(max_examples=200, derandomize=True, deadline=None)
@given(LINKS)
def test_a_crawl_takes_the_same_links_from_it(links):
    def taken(held):
        observation = Observation(final_url="http://a.localhost/", links=held)
        return list(Batch.of(observation).links.items()), observation.external_links

    assert taken(packed(links)) == taken(links)


def test_a_change_to_the_list_reaches_its_columns():
    links = packed([Link("a", "/1", None, True), Link("a", "/2", None, True)])
    del links[0]
    assert column_of(links, "href") == ["/2"]
