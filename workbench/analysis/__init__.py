"""Data frames, figures, comparison, replay, suggested fixes and exports."""
