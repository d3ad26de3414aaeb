import json

from workbench.endpoints.settings import settings_path


def write_settings(data):
    settings_path().parent.mkdir(parents=True, exist_ok=True)
    settings_path().write_bytes(data)


def save_endpoints(entries):
    write_settings(json.dumps({"format": 1, "endpoints": entries}).encode())
