"""The errors that poolwatch reports to its users."""


class PoolwatchError(Exception):
    """A failure whose message names the cause and can be shown as it is."""


class Timeout(PoolwatchError):
    """A daemon call passed its deadline and was killed. If it was a write, the outcome is unknown."""
