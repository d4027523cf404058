"""Read and write the run directory and the user's state directory."""
