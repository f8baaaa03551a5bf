"""Prefect flows, the embedded server and the Dask cluster."""
