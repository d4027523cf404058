"""Validated bars: loading, resampling, outlier detection and export."""
