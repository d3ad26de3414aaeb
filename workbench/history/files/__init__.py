"""Rows from a file as people save it. Logs and input tables are both read through here."""
