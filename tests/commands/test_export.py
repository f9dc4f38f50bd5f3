import stat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from poolwatch.core.diagnosis.results import Answer, Finding, Fix, Outlook
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.export import folder
from poolwatch.core.export.markdown import answer_markdown
from poolwatch.core.report import Line, Section
from poolwatch.core.text import printable

PIECES = ["a", "1", ".", " ", "\n", "\x1b", "```", "<b>", "[x](y)", "&amp;", *"*_#->+=|\\~!)"]


def parsed(text):
    finding = Finding("held", Outlook.BLOCKED, text, (text,), (Fix(text, "user", f"echo {text}"),))
    section = Section("Quota", (Line(text), Line(text, "label", depth=3)))
    answer = Answer("1.0", "ap", text, "held", 5, 2, Outlook.BLOCKED, text, (finding,), (), (), (section,))
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(answer_markdown(answer, 1e9))


def shape(tokens):
    return [(token.type, [child.type for child in token.children or ()]) for token in tokens]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join).filter(str.strip))
def test_text_from_a_pool_stays_text_in_markdown(text):
    tokens = parsed(text)
    assert shape(tokens) == shape(parsed("plain"))
    assert printable(text).strip() in [token.children[0].content for token in tokens if token.children]


def test_saved_files_are_private_and_never_leave_the_folder_or_collide():
    paths = {folder.save_text("../../ap#1.0\x1b", ".md", "text") for _ in range(3)}
    assert paths == set(folder.saved_folder().iterdir())
    assert len(paths) == 3
    for path in paths:
        assert "-ap-1.0-" in path.name
        assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("text", 0o600)


def test_a_full_folder_refuses_the_new_file_and_keeps_the_old(monkeypatch):
    monkeypatch.setattr(folder, "MOST_BYTES", 10)
    kept = folder.save_text("a", ".md", "123456")
    with pytest.raises(PoolwatchError, match="not saved"):
        folder.save_text("b", ".md", "123456")
    assert list(folder.saved_folder().iterdir()) == [kept]
