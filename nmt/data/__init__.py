"""From corpus files to batches of piece ids."""
