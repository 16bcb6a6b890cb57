"""`python -m edged.train`."""

from edged.train.cli import main

raise SystemExit(main())
