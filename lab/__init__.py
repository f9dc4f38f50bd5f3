"""Throwaway HTCondor pools and Slurm clusters on loopback, for the tests, the demo and the benchmarks."""
