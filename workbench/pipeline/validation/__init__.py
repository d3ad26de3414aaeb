"""Internal. Problems, the list of checks, and checks across fields."""
