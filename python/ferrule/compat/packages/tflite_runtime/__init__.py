"""ferrule, under the name that LiteRT had before."""

__version__ = "2.14.0"
