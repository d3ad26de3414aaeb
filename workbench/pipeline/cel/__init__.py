"""What `expressions.py` needs to run CEL on JSON data in linear time. Read `rewrite.py` first."""
