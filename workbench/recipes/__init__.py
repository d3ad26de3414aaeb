"""Recipes: their file format, the prompt that they build, and lint. Read `recipe.py` first."""
