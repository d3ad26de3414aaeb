from tests.support.app import open_tab

__all__ = ["open_tab"]
