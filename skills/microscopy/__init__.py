"""The microscopy team's skills."""
