"""The parts of the Playground page. Read `pages/playground.py` first, which lays them out."""
