import sys

from unrice.cli import main

sys.exit(main())
