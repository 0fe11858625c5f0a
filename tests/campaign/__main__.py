"""The long campaign. Run it with `nox -s campaign`, or as `python -m campaign` in this folder's parent."""

import sys

from campaign.running import main

sys.exit(main())
