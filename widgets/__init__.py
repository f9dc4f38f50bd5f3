"""Views that are handed data and fetch nothing."""
