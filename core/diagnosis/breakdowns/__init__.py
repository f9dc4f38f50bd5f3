"""The arithmetic behind an answer, a section for each gate."""
