"""Run one pipeline over many inputs, on this machine's cores or on a Dask cluster."""
