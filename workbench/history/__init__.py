"""The SQLite file that stores runs and experiments. Start with `store`; `codec` defines the format."""
