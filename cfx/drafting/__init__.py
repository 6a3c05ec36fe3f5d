"""A first constraints file and labels file for a table, for its user to correct."""
