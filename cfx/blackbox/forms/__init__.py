"""A model read as trees or as a linear function, in terms of the table's own features."""
