"""Pipelines and recipes pickled by release 0.1 look for `Rule` in this module."""

from workbench.pipeline.rules.model import Rule as Rule
