"""Prefect flows, the embedded server and the Dask cluster."""

import os

# Prefect reads these on import, and would otherwise report usage to outside hosts.
os.environ["DO_NOT_TRACK"] = "1"
os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"] = "false"

LOOPBACK = "127.0.0.1"

# A proxy cannot reach a server on this machine's loopback.
if {"http_proxy", "all_proxy"} & {name.lower() for name in os.environ}:
    _direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or LOOPBACK
    if _direct != "*":
        os.environ["no_proxy"] = _direct if LOOPBACK in _direct.split(",") else f"{_direct},{LOOPBACK}"
