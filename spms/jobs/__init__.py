"""The queue, local workers and Dask, for any long work."""
