"""What any reader would assume of a table's columns, from their names and their values."""
