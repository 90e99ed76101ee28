"""Pictures of attention, of training and of a sweep. None needs a screen."""
