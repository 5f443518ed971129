"""The agents of the main job."""
