"""Drives searches, counts and limits model calls, and verifies answers."""
