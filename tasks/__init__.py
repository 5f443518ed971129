"""Agents, as Prefect tasks, and the parts that they share."""
