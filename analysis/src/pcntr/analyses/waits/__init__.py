"""Wait states: the records of all PEs, matched with each other on aligned clocks."""
