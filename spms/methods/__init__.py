"""The semi-supervised methods, one objective a file."""
