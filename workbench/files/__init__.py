"""Read and write users' files: logs, datasets and spreadsheets. Read `rows.py` first."""
