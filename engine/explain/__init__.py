"""What a trained agent learned, from a replay of its out-of-sample windows."""
