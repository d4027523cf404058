"""Child processes, stop signals and the conversion of a job's outcome to a terminal event."""
