from tests.support.proxy import start_proxy

__all__ = ["start_proxy"]
