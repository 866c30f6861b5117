"""The analyses. Each reduces one PE at a time to a `Digest`, and turns the merged digest into its result."""
