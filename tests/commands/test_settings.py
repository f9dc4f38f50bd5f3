import pytest

from poolwatch.core import settings
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.settings import Options, PoolAddress, choose, read_only_reason

NAMED = """\
version = 1
theme = "light"
interval = 10
default-pools = ["main"]

[pools.main]
collectors = ["cm1.example.org", "cm2.example.org:9620"]
schedds = ["ap1"]
"""


@pytest.fixture
def site_file(tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "SITE_FILE", tmp_path / "site.toml")
    return settings.SITE_FILE


def test_without_settings_the_pool_is_that_of_condor_config(user_file, site_file):
    assert choose() == Options()


@pytest.mark.parametrize("saved", [NAMED, "\ufeff" + NAMED, NAMED.replace("\n", "\r\n"), f"\n\n{NAMED}\n\n"])
def test_named_pools_however_the_file_was_saved(user_file, saved):
    user_file.write_bytes(saved.encode())
    main = PoolAddress("main", ("cm1.example.org", "cm2.example.org:9620"), ("ap1",))
    assert choose() == Options(pools=(main,), theme="light", interval=10)


def test_the_command_line_wins(user_file):
    user_file.write_text(NAMED)
    options = choose(pools=["a:1,b:2", "main", "main"], schedds=["ap2"], theme="dark", interval=5)
    assert [(pool.name, pool.schedds) for pool in options.pools] == [("a:1", ("ap2",)), ("main", ("ap2",))]
    assert options.pools[0].collectors == ("a:1", "b:2")
    assert (options.theme, options.interval) == ("dark", 5)


def test_users_inherit_from_the_site_but_cannot_undo_read_only(user_file, site_file, monkeypatch):
    site_file.write_text("read-only = true\n" + NAMED)
    user_file.write_text('read-only = false\ntheme = "terminal"')
    monkeypatch.setenv("POOLWATCH_READ_ONLY", "0")
    options = choose()
    assert (options.read_only, options.theme, options.pools[0].name) == (True, "terminal", "main")
    assert str(site_file) in read_only_reason()


@pytest.mark.parametrize(("value", "on"), [("1", True), ("ture", True), ("False", False), ("", False)])
def test_the_variable_fails_closed(monkeypatch, value, on):
    monkeypatch.setenv("POOLWATCH_READ_ONLY", value)
    assert choose().read_only is on


def test_recorded_data_is_always_read_only():
    assert choose(demo=True).read_only
    assert choose(capture="x").read_only


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"readonly = true", "readonly"),
        (b'read-only = "yes"', "read-only"),
        (b"version = 2\nnew-thing = 1", "version 2"),
        (b"interval = 0", "interval"),
        (b"interval = nan", "interval"),
        (b'theme = "neon"', "neon"),
        (b"[pools.a]\ncollectors = []", "collectors"),
        (b'default-pools = ["gone"]', "gone"),
        (b"theme =", "line 1|end of document"),
        (b"\xff\xfe", "utf-8"),
        pytest.param(b"#" * (2 << 20), "1 MB", id="huge"),
        pytest.param(b"a = " + b"[" * 100_000, "recursion", id="deep"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(user_file, content, named):
    user_file.write_bytes(content)
    with pytest.raises(PoolwatchError, match=named):
        choose()


def test_an_unreadable_site_file_is_not_taken_for_absent(site_file):
    site_file.mkdir()
    with pytest.raises(PoolwatchError, match="cannot read"):
        read_only_reason()
