"""Splitting and recombining must never change what classad2 says."""

import classad2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from poolwatch.core.matching import bits
from poolwatch.core.matching.evaluation import holds, truth
from poolwatch.core.matching.reach import Side, Subject
from poolwatch.core.matching.structure import TooComplex, clauses, parse
from poolwatch.core.matching.table import Table
from poolwatch.core.matching.tracing import Clause, smallest_conflict
from poolwatch.core.pool.ad import from_classads
from poolwatch.core.pool.expression import literal, quote

seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)

constants = st.sampled_from(
    [
        "0",
        "1",
        "7",
        "2.5",
        "-3",
        "true",
        "false",
        "undefined",
        "error",
        '"a"',
        '"A"',
        '"x && (y; ]"',
        "{1, 2}",
    ]
)
names = st.builds(
    str.__add__,
    st.sampled_from(["", "", "MY.", "TARGET."]),
    st.sampled_from(["a", "B", "c", "Size", "Size", "Host", "nowhere", "nested.x"]),
)
operators = ["&&", "&&", "||", "||", "==", "!=", "=?=", "=!=", "<", "<=", ">", ">=", "+", "*", "?:", "&"]
expressions = st.recursive(
    constants | names | names | st.sampled_from(['"host3"', '"HOST4"', "12"]),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from(operators), inner),
        st.builds("({} {} {})".format, inner, st.sampled_from(operators), inner),
        st.builds("!({})".format, inner),
        st.builds("{} ? {} : {}".format, inner, inner, inner),
        st.builds("ifThenElse({}, {}, {})".format, inner, inner, inner),
        st.builds("member({}, {{ {} }})".format, inner, inner),
    ),
    max_leaves=7,
)
attributes = st.dictionaries(st.sampled_from(["a", "b", "c"]), constants | expressions)


def classad(texts):
    return classad2.ClassAd("[" + ";".join(f"{name} = {text}" for name, text in texts.items()) + "]")


def varied_slots(kinds):
    """Enough distinct sizes and hosts to take the indexed paths."""
    slots = []
    for row in range(20):
        own = {"Size": row * 1.5 if row % 2 else row, "Host": f'"host{row}"'} if row != 5 else {}
        slots.append(classad({**kinds[row % len(kinds)], **own, "nested": "[x = 1; y = a]"}))
    return slots


def outcome(value):
    if isinstance(value, classad2.Value):
        return "undefined" if value is classad2.Value.Undefined else "error"
    return str(bool(value)).lower() if isinstance(value, int | float) else "error"


def outcomes(result, size):
    found = ["error"] * size
    for name, rows in result._asdict().items():
        for row in bits.rows(rows):
            found[row] = name
    return found


@seeded
@given(expressions, attributes, st.lists(attributes, min_size=1, max_size=3), st.sampled_from(Side))
def test_every_outcome_equals_a_plain_evaluation(text, job_attributes, kinds, side):
    job, slots, tree = classad(job_attributes), varied_slots(kinds), classad2.ExprTree(text)
    table, subject = Table.of(from_classads(slots), 0), Subject(from_classads([job])[0])
    expected = [outcome(tree.eval(job, slot) if side is Side.JOB else tree.eval(slot, job)) for slot in slots]
    for spelling in (text, repr(tree)):
        assert outcomes(truth(table, parse(spelling), side, subject), len(slots)) == expected


@seeded
@given(st.lists(st.tuples(expressions, attributes), min_size=1, max_size=3), expressions, attributes)
def test_bit_sets_equal_symmetric_match(job_kinds, start, kind):
    slots = varied_slots([{**kind, "Start": start, "Requirements": "Start && Size < 25"}])
    table = Table.of(from_classads(slots), 0)
    for requirements, job_attributes in job_kinds:
        job = classad({**job_attributes, "Requirements": requirements})
        subject = Subject(from_classads([job])[0])
        both = holds(table, "MY.Requirements", Side.JOB, subject)
        both &= holds(table, "MY.Requirements", Side.SLOT, subject)
        assert bits.rows(both) == [row for row, slot in enumerate(slots) if job.symmetricMatch(slot)]


@pytest.mark.parametrize("operator", ["<", "<=", ">", ">=", "==", "!=", "=?=", "=!="])
@pytest.mark.parametrize("operands", [("Size", "12"), ("7.5", "Size"), ("Host", '"HOST3"'), ("Size", '"a"')])
def test_indexed_comparisons(operator, operands):
    slots, text = varied_slots([{}]), f" {operator} ".join(operands)
    result = truth(Table.of(from_classads(slots), 0), parse(text), Side.SLOT, Subject({}))
    assert outcomes(result, len(slots)) == [outcome(classad2.ExprTree(text).eval(slot)) for slot in slots]


@pytest.mark.parametrize("terms", [250, 390, 410, 1000])
def test_long_chains_agree_even_where_classad2_gives_up(terms):
    slots = varied_slots([{}])
    text = " || ".join(f'Host == "host{number}"' for number in range(terms))
    result = truth(Table.of(from_classads(slots), 0), parse(text), Side.SLOT, Subject({}))
    assert bits.rows(result.true) == [row for row, slot in enumerate(slots) if is_true_of(text, slot)]


def is_true_of(text, slot):
    try:
        return classad2.ExprTree(text).eval(slot) is True
    except classad2.ClassAdException:  # Its recursion limit, which fails a real match too.
        return False


@pytest.mark.parametrize("text", ["(" * 101 + "a" + ")" * 101, " && ".join(["a == 1"] * 20_000)], ids=len)
def test_past_the_limit_the_message_states_it(text):
    with pytest.raises(TooComplex, match="50,000 tokens and 100 levels"):
        parse(text)


def test_the_clock_stands_at_the_snapshots_time():
    table = Table.of([{"until": "1000"}, {"until": "3000"}], now=2000)
    assert (
        holds(table, 'time() < Until && CurrentTime == 2000 && "time()" != "2000"', Side.SLOT, Subject({}))
        == 2
    )


def test_clauses_see_through_brackets_but_not_strings():
    assert [node.text for node in clauses('((a) && (b && "c && d")) && (e || f)')] == [
        "a",
        "b",
        '"c && d"',
        "e || f",
    ]


def test_a_failure_is_traced_through_attributes_to_its_leaf():
    table = Table.of([{"start": "Healthy && Open", "healthy": "Load < 2", "load": "5", "open": "true"}], 0)
    [leaf] = Clause.of(table, "Start", Side.SLOT, Subject({}), 1).culprits()
    assert (leaf.text, leaf.via, leaf.facts()) == ("Load < 2", ("Start", "Healthy"), "Load = 5")


def test_the_smallest_conflict_is_found():
    assert smallest_conflict([0b0111, 0b1110, 0b1101, 0b1011, 0b0011, 0b1100], 0b1111) == [4, 5]


@seeded
@given(st.lists(st.binary(max_size=12).map(lambda raw: raw.replace(b"\0", b"; ")), min_size=1, max_size=3))
def test_any_bytes_survive_the_bindings(raws):
    texts = [raw.decode(errors="surrogateescape") for raw in raws]
    [ad] = from_classads([classad({f"a{index}": quote(text) for index, text in enumerate(texts)})])
    assert [literal(ad[f"a{index}"]) for index in range(len(texts))] == texts
