"""Tables of what is in a pool, each defined once for the console, the text and the JSON."""
