"""HTCondor's bindings, imported once and quietly."""

import warnings

with warnings.catch_warnings():
    # Having no local configuration is normal with --pool or a capture.
    warnings.simplefilter("ignore")
    import htcondor2 as htcondor

__all__ = ["configured_collector", "htcondor"]


def configured_collector() -> str:
    return str(htcondor.param.get("COLLECTOR_HOST", "")).strip()
