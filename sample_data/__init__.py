"""The bundled simulated data sets and their generators."""
