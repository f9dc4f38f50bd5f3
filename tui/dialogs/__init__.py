"""Modal dialogs. Esc leaves each of them, and the safe choice has the focus."""
