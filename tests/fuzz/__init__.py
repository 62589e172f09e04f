"""Seeded random cases for every kernel. See docs/testing.md."""
