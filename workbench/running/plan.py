"""The pages and the server take their plans from here."""

from workbench.recipes.plan import Plan, make_plan

__all__ = ["Plan", "make_plan"]
