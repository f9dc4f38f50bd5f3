import pickle
from operator import itemgetter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from poolwatch.cli.table import table_lines
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.listings.listing import Column, Listing, amount
from poolwatch.core.listings.page import Cut, Target
from poolwatch.core.report import Bar
from poolwatch.core.text import size

COLUMNS = (
    Column("name", "Name", itemgetter(0), width=6),
    amount("memory", "Memory", itemgetter(1), size),
    amount("used", "Used", itemgetter(1), bar=lambda row: Bar(row[1] or 0, 2048), drop=2),
    Column("state", "State", itemgetter(2), drop=1),
    Column("hidden", "", lambda row: "secret"),
)


def listing(rows):
    return Listing("things", COLUMNS, rows, itemgetter(0), lambda row: Target("why", label=row[0]))


THINGS = listing([("b", 2048, "Idle"), ("a", None, "busy"), ("c", 512, "idle"), ("d", 512, None)])


def names(things):
    return "".join(row[0] for row in things.rows)


def test_sorts_by_value_not_text_with_unknowns_last_and_ties_kept():
    assert names(THINGS.sorted("memory")) == "cdba"
    assert names(THINGS.sorted("Memory", descending=True)) == "bcda"


def test_an_unknown_column_is_refused_with_the_known_ones():
    with pytest.raises(PoolwatchError, match="name, memory"):
        THINGS.sorted("size")


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("IDLE", "bc"),
        ("idle !b", "c"),
        ("!idle", "ad"),
        (" ! ", "bacd"),
        ("secret", ""),
        ("[.*", ""),
        ("512", ""),
    ],
)
def test_filters_by_the_words_of_text_columns(text, kept):
    assert names(THINGS.filtered(text)) == kept


def test_a_row_is_found_by_id_wherever_it_moves():
    assert [THINGS.index("a"), THINGS.sorted("name").index("a"), THINGS.index("z")] == [1, 0, None]


def test_a_page_is_plain_data_with_the_widths_of_the_whole():
    page = pickle.loads(pickle.dumps(THINGS.page(1, 1)))
    assert [cell.text for cell in page.rows[0].cells] == ["a", "-", "-", "busy"]
    assert (page.total, page.rows[0].target.label) == (4, "a")
    assert page.headings == THINGS.page(0, 4).headings


def test_records_are_exact_and_cells_are_harmless():
    odd = listing([("\x1b[2J", 1536, "[b]")])
    assert odd.records()[0] == {
        "name": "\x1b[2J",
        "memory": 1536,
        "used": 1536,
        "state": "[b]",
        "hidden": "secret",
    }
    assert [cell.text for cell in odd.page(0, 1).rows[0].cells] == ["\\x1b[2J", "1.5 GB", "1,536", "[b]"]


def test_the_least_needed_column_goes_first():
    assert next(table_lines(THINGS, None)).split() == ["NAME", "MEMORY", "USED", "STATE"]
    assert next(table_lines(THINGS, 20)).split() == ["NAME", "MEMORY", "STATE"]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.text("a界 \x1b\n\u202e", max_size=40), max_size=5), st.integers(2, 100))
def test_a_table_fits_its_room_whatever_the_names(names, room):
    for line in table_lines(listing([(name, 4096, name) for name in names]), room):
        assert cell_len(line) <= room
        assert line.isprintable()


@pytest.mark.parametrize(
    ("cut", "text", "shown"),
    [
        (Cut.END, "node1.example.org", "node1.exa…"),
        (Cut.DOMAIN, "node1.example.org", "node1…"),
        (Cut.DOMAIN, "n1.lab.example.org", "n1…"),
        (Cut.DOMAIN, "node12345.example.org", "node12345…"),
        (Cut.DOMAIN, "a-very-long-host.org", "a-very-lo…"),
        (Cut.GROUP, "physics.cms.ann +2", "…ann +2"),
        (Cut.GROUP, "cms.ann", "cms.ann"),
    ],
)
def test_a_name_is_cut_where_it_says_least(cut, text, shown):
    assert cut.to(text, 10, len) == shown
