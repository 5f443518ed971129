"""Models in which each entity belongs to one of a few classes, and the classes may overlap."""
