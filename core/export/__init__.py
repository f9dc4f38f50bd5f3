"""What leaves poolwatch as a file: diagnoses for tickets, and captures."""
