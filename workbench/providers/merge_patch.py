"""JSON Merge Patch (RFC 7386), the rule for a recipe's `extra_body`: objects merge, and null removes."""

from workbench.core.values import Json, same


def apply_patch(target: Json, patch: Json) -> Json:
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            # A new object is taken whole, so that a null inside it, such as a schema's default, is kept.
            merged[key] = apply_patch(merged[key], value) if key in merged else value
    return merged


def make_patch(source: dict[str, Json], target: dict[str, Json]) -> dict[str, Json]:
    """The patch that turns `source` into `target`. It cannot add a null, since null means removal."""
    patch: dict[str, Json] = {key: None for key in source if key not in target}
    for key, value in target.items():
        if isinstance(value, dict) and isinstance(source.get(key), dict):
            if inner := make_patch(source[key], value):
                patch[key] = inner
        elif value is not None and not same(source.get(key), value):
            patch[key] = value
    return patch
