"""Text and tables shared by the command line, the app and the report."""
