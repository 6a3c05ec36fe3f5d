"""What a generator is asked: the goal, the training rows and one query's problem."""
