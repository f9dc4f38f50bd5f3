"""The process that reads the pools and analyses them, and the console's line to it."""
