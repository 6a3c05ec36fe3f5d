"""What a table's columns are, and how its rows become a matrix."""
