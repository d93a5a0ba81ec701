"""Dividing the work among devices."""
