"""The console: its panes, screens and background workers."""
