"""Files that users take away: code, regression tests, HTML pages and tables of runs."""
