"""ferrule, under the name of LiteRT."""

import pkgutil

__version__ = "2.4.1"
# Where LiteRT is installed, its tools and its schema come from there.
__path__ = pkgutil.extend_path(__path__, __name__)
