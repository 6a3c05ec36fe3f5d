"""Principal reasons: the features in which a declined row falls furthest below other rows."""
