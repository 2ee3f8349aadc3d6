"""Figures and explorers. Those exported here accept any optimizer.

The package has four layers. A layer imports only from itself and from those below it.

1. Lecture figures: `lecture1` to `lecture6`, one public module per lecture. A module such as
   `lecture1_explorers` is a part of its lecture's module.
2. Shared explorers: `explorers`, which several lectures use. This module exports them.
3. Drawing helpers: `controls`, `parts`, `readout`, `hands` and `landscape`, the public modules
   with which a scene is written.
4. Framework: `framework`, which has `Explorer`, `Picture`, the widgets, rendering and style. It is
   internal, apart from the names exported here.
"""

from .explorers.adversary import explore_adversary
from .explorers.claims import explore_claims
from .explorers.comparison import compare
from .explorers.failure_map import explore_failure_map
from .explorers.ledger import explore_ledger
from .explorers.step_size import explore_step_size
from .framework.explorer import Explorer
from .framework.picture import Picture
from .framework.style import look

__all__ = [
    "Explorer",
    "Picture",
    "compare",
    "explore_adversary",
    "explore_claims",
    "explore_failure_map",
    "explore_ledger",
    "explore_step_size",
    "look",
]
