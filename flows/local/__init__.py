"""The Prefect server and the Dask cluster that a run starts for itself."""
