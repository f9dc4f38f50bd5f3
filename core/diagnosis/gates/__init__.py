"""The gates that a job must pass, a file for each and a function for each cause."""
