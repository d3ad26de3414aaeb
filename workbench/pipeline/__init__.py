"""Internal. From a reply's text to a validated value: pure, with no I/O."""
