"""Has one process play a rank of many. The others are taken to send what it does.

PyTorch's own NCCL backend runs, since it decides how long tensors live. Whatever would wait for another rank,
or start one, is changed.
"""

from ..imports import after_import
from . import collectives, groups, launchers, libraries

for part in (groups, collectives, launchers, libraries):
    after_import(part.CHANGES.get)
