"""Networks and the one training function. Imports torch and numpy only."""

MIN_GPU_BYTES = 7_500_000_000  # a card of 8 GB; a smaller one holds too few workers to be worth using
