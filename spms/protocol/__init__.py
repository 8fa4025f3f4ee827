"""The audit: seal a fold, tune, freeze, read once, replay."""
