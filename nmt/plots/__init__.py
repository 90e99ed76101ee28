"""Pictures of attention, of training, of scores by length and of a sweep. None needs a screen."""
