"""The Workers pane, the submit dialog and the preflight screen."""
