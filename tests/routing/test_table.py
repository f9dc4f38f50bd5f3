"""Reading routes from settings, in both syntaxes, and withholding their secrets."""

import pytest

from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.knobs import Knobs
from poolwatch.core.pool.query import Reading
from poolwatch.core.routing.choice import nearest, takers, verdicts
from poolwatch.core.routing.route import Route
from poolwatch.core.routing.secrets import route_without_secrets
from poolwatch.core.routing.table import RoutingTable, build_table
from poolwatch.core.routing.transform import routed_ad

NEW, OLD = (25, 14, 1), (23, 9, 6)
ASTRO = """REQUIREMENTS Project =?= "astro"
GridResource = "batch slurm"
MaxJobs = 2 * 5
queue = long
SET BatchQueue "$(queue)"
"""


def table(version: tuple[int, ...] = NEW, **settings: str) -> RoutingTable:
    values = {f"job_router_{name}".lower(): value for name, value in settings.items()}
    return build_table(Knobs(values, Reading(read_at=1)), version)


def route(text: str) -> Route:
    return table(route_names="r", route_r=text).routes[0]


@pytest.mark.parametrize(
    "text",
    [
        ASTRO,
        ASTRO.replace("\n", "\r\n"),
        ASTRO.replace("\n", "\n\n  # a remark\n\t"),
        ASTRO.replace("REQUIREMENTS", "requirements").replace("MaxJobs = ", "MAXJOBS=").replace("SET", "Set"),
        ASTRO.replace("BatchQueue", "BatchQueue =").replace(' =?= "', ' \\\n=?= "'),
        "MaxJobs = 1\nTRANSFORM\n" + ASTRO,
    ],
)
def test_a_route_reads_the_same_however_it_is_typed(text: str) -> None:
    found = route(route_without_secrets(text))

    assert (found.fault, found.target, found.partition) == ("", "batch slurm", "long")
    assert (found.max_jobs, found.max_idle) == (10, 50)
    assert found.requirements.split() == ["Project", "=?=", '"astro"']


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("REQUIREMENTS Cores < $(MOST)", "has the macro $(MOST)"),
        ("REQUIREMENTS Cores <", "not a valid expression"),
        ("Requirements = true", "has no REQUIREMENTS statement"),
        ("REQUIREMENTS true\nSETT A 1", "no transform statement: SETT A 1"),
        ("[ Requirements = true ]", "ignores since 24.10.2"),
        ("[ Requirements = ", "not a valid ClassAd"),
        ("", "is not defined"),
    ],
)
def test_a_route_that_the_router_drops_says_why(text: str, fault: str) -> None:
    found = table(route_names="r", route_r=text)

    assert not found.loaded
    assert fault in found.stopped


def test_an_undefined_transform_stops_every_route() -> None:
    found = table(route_names="r", route_r=ASTRO, post_route_transform_names="Site")

    assert not found.loaded
    assert found.stopped.startswith("JOB_ROUTER_TRANSFORM_Site")


@pytest.mark.parametrize(
    ("version", "opt_in", "loaded"), [(OLD, "true", 1), (OLD, "false", 0), (NEW, "true", 0)]
)
def test_entries_are_laid_over_the_defaults_where_they_are_read(
    version: tuple[int, ...], opt_in: str, loaded: int
) -> None:
    found = table(
        version,
        use_deprecated_router_entries=opt_in,
        defaults='[ MaxJobs = 7; MaxIdleJobs = 3; GridResource = "batch slurm" ]',
        entries='[ Name = "cms"; MaxJobs = 9; Requirements = TARGET.VO == "TARGET.x"; set_BatchQueue = "a" ]',
    )

    [cms] = found.routes
    assert len(found.loaded) == loaded
    assert (cms.name, cms.max_jobs, cms.max_idle, cms.partition) == ("cms", 9, 3, "a")
    assert cms.requirements == 'VO == "TARGET.x"'


def test_routes_in_a_file_are_not_taken_for_none() -> None:
    found = table(OLD, use_deprecated_router_entries="true", entries_file="set")

    assert (found.unread, found.stopped) == (("JOB_ROUTER_ENTRIES_FILE",), "")


def test_an_unquoted_partition_is_not_shown_as_a_name() -> None:
    assert route("REQUIREMENTS true\nSET BatchQueue long").partition == "(long)"


def test_the_near_miss_is_the_route_of_which_some_clause_holds() -> None:
    found = table(
        route_names="bio astro",
        route_bio='REQUIREMENTS Project =?= "bio"',
        route_astro='REQUIREMENTS Project =?= "astro" && Cores < 4 && Memory < 10',
    )

    near = nearest(verdicts(found, Ad.of(Project="astro", Cores=8), 0))

    assert near.route.name == "astro"
    assert [clause.facts for clause in near.failing] == ["Cores = 8", "the job has no Memory"]


def test_a_verdict_follows_the_clock_and_what_an_attribute_refers_to() -> None:
    found = table(route_names="r", route_r="REQUIREMENTS Size > 1 && time() > 100")
    small, large = (Ad.of_expressions({"Size": "Cores", "Cores": cores}) for cores in "12")

    taken = [
        bool(takers(found, found.loaded, ad, now)) for ad, now in [(large, 0), (large, 200), (small, 200)]
    ]

    assert taken == [False, True, False]


def test_plain_statements_are_applied_in_order_and_others_are_not_guessed_at() -> None:
    edits = "COPY A B\nRENAME A C\nEVALSET D B + 1\nDEFAULT B 9\nDELETE E\n"
    plain, branching = (table(route_names="r", route_r=ASTRO + each) for each in (edits, "if true\nendif"))

    copy = routed_ad(plain, plain.routes[0], Ad.of(A=1, E=1), 0)

    assert [copy.get(name) for name in ("a", "b", "c", "d", "e", "batchqueue")] == [
        None,
        "1",
        "1",
        "2",
        None,
        '"long"',
    ]
    assert routed_ad(branching, branching.routes[0], Ad.of(), 0) is None


@pytest.mark.parametrize(
    "text",
    [
        'SET Environment "A=hush"',
        'extra = A=hush\nEVALSET Env "$(extra)"',
        'inner = hush\nouter = $(inner)\nDEFAULT Arguments "$(outer)"',
        'EVALMACRO word "hush"\nSET Args "$(word)"',
        'api_token = hush\nSET Note "$(api_token)"',
        "# the password is hush",
        "extra @=x\nhush\n@x",
        '[ Name = "a"; set_Environment = "A=hush" ]',
        '[ eval_set_Arguments = strcat("hush") ] [ Secret = "hush"',
    ],
)
def test_a_secret_in_a_route_is_withheld(text: str) -> None:
    assert "hush" not in route_without_secrets(text)
