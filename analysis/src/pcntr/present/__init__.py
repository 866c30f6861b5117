"""Shows a run's results. `results` and `details` hold them as plain data; the rest make text, JSON or HTML of it."""
