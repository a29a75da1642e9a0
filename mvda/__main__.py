"""`python -m mvda`."""

import sys

from mvda.cli import main

if __name__ == "__main__":
    sys.exit(main())
