from tests.support.app import new_user, open_tab

__all__ = ["new_user", "open_tab"]
