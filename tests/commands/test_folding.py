import pytest

from poolwatch.core.investigation.folding import folded

TRANSFER = (
    "Transfer input files failure at access point {} while sending files to execution point {}. "
    "Details: reading from file {}: (errno {}) No such file or directory"
)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (
            TRANSFER.format("ap1", "slot1_3@wn7.example.org", "/home/ann/in0.dat", 2),
            TRANSFER.format("ap22", "slot2@glidein_4@node", "/data/x", 2),
        ),
        ("memory limit of 2048 MB. Peak usage: 2,100.5 MB", "memory limit of 512 MB. Peak usage: 600 MB"),
        ("via condor_hold (by user ann)", "via condor_hold (by user bob@example.org)"),
        ("SHADOW at 10.0.0.1 to <10.0.0.2:9618?a=b>", "SHADOW at 10.1.1.1 to <10.9.0.2:41>"),
        (
            "cannot get osdf:///a/b from one.example.org",
            "cannot get https://x.org/c?d=1 from two.example.com",
        ),
    ],
)
def test_one_trouble_folds_to_one_reason(one, other):
    assert folded(one) == folded(other)


def test_different_errors_stay_apart():
    assert folded(TRANSFER.format("a", "b", "/c", 2)) != folded(TRANSFER.format("a", "b", "/c", 13))
    assert folded("exit code 1") != folded("exit code 137")


def test_the_words_survive():
    assert folded("Error from slot1_2@wn7: over 2048 MB") == "Error from <slot>: over <n> MB"
