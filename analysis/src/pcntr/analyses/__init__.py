"""What the methods of `pcntr.Run` return. Each analysis has a `Digest`, and a function that makes its result of it."""
