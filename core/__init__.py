"""All that knows HTCondor. Usable as a library; draws nothing."""
