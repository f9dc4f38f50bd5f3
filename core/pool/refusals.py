"""Why a daemon call failed, in words. The bindings raise little more than "failed", and log the cause."""

import re

_CAUSES = {
    r'"DENIED" from server for user (\S+) using method (.+?)\.': r"access denied to \1, identified by \2",
    r"AUTHENTICATE:1004:Failed to authenticate using (\w+)": (
        r"the daemon demands an identity, and none could be proved (last tried: \1)"
    ),
    r"AUTHENTICATE:1003:|SECMAN:2005": (
        "the daemon demands an identity, and accepts no proof that this host can give"
    ),
    r"attempt to connect to <[^>]*> failed: ([^(.\n]*[^(.\n ])": r"cannot connect (\1)",
    r"Can't resolve collector (\S+?);": r"the host \1 is unknown",
}


def explained(error: str, log: str) -> str:
    for pattern, words in _CAUSES.items():
        if found := re.search(pattern, f"{error}\n{log}"):
            return found.expand(words)
    return error
