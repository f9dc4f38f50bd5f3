"""The replay against the real negotiator, on seeded random pools."""
