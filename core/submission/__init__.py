"""Submitting, monitoring and sweeping workers."""
