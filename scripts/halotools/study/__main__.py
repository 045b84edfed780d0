"""`python -m halotools.study`, which is how a batch job calls back."""

import sys

from halotools.study.cli import main

sys.exit(main())
