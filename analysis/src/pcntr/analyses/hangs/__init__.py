"""Why a job stands still, and whether it has lost a PE instead. docs/reference/hangs.md has the method."""
