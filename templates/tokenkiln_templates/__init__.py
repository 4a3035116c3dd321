"""What tokenkiln writes into folders: shipped code, presets and Jinja templates."""
