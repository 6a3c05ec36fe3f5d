"""The user's model: an adapter for each library, behind one checked interface."""
