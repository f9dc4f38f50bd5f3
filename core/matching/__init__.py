"""Expression structure, and which slots satisfy each clause."""
