"""Starting, following and stopping background jobs."""
