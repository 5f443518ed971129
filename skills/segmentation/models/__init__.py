"""The kinds of fitted model that assign entities to segments. Each kind is one file."""
