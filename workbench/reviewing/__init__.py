"""Accept an answer or send it to review, as a recipe's `review` section says. Read `decision.py` first."""
