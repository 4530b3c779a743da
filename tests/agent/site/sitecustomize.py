"""A user's own start-up file. It runs before anything of ours, so it also fixes what the agent must leave."""

import builtins
import random
import sys

random.seed(7)
builtins.times_customised = getattr(builtins, "times_customised", 0) + 1
builtins.path_at_start = list(sys.path)
