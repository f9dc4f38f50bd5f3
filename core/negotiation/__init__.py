"""The negotiator's cycle, replayed on a snapshot."""
