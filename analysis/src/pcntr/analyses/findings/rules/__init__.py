"""A module for each kind of finding. They are found by their place here, and each has `find(facts)`."""
