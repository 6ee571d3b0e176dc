"""The terminal task board that people and coding agents share."""

__version__ = "2.1.0"
