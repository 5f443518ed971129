"""The data team's skills."""
