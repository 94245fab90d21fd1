"""The public functions of the workbench. Each has a plain result computed, and returns it in a class that shows it."""
