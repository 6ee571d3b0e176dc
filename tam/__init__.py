"""The terminal task board that people and coding agents share."""

__version__ = "2.0.0"
