"""The commands and their text output."""
