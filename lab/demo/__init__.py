"""A small university pool on a bad day. `make lab` runs it, and `poolwatch --demo` is a recording of it."""
