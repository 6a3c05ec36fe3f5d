"""What may change: as declared, as checked against the table, and as one query's space."""
