"""Python that is copied into folders unchanged. It runs on 3.9 and never imports tokenkiln."""
