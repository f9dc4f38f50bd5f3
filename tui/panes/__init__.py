"""The panes: each asks the engine one question, and draws the answer."""
