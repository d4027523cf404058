"""The command line. Heavy imports are deferred into the commands, so that --help is fast."""
