"""Internal. The parts of a trace that are built when first read."""
