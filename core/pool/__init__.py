"""Reading daemons and captures into an immutable snapshot."""
