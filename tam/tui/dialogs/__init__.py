"""The screens that open over a view."""
