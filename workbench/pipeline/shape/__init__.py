"""Internal. Schema-guided repair of types, keys and nesting."""
