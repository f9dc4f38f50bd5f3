"""What the causes about group quotas share."""
