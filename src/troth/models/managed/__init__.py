"""Installing, downloading and running a local model."""
