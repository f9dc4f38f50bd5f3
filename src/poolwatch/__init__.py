"""A terminal console for HTCondor pool operators."""
