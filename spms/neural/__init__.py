"""Networks and the one training function. Imports torch and numpy only."""
