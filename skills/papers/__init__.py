"""Quotations from papers."""
