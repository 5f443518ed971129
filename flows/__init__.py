"""Prefect flows: order, budgets and routing."""
