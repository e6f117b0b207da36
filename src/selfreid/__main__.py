import sys

from selfreid.cli import main

sys.exit(main())
