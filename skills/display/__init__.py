"""Markdown, pages and the terminal, in which users' text stays text."""
