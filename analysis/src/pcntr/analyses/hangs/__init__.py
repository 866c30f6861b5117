"""Why a job stands still, and whether it has lost a PE instead. docs/hangs.md has the method."""
