"""poolwatch timed beside HTCondor's own tools, on real daemons. See docs/performance.md."""
