"""The queue's processes: local workers and Dask, for any long work."""
