"""The modal forms of the app."""
