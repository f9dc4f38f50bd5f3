"""Every write to a pool, behind one gate."""
