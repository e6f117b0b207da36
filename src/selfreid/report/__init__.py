"""The page of ``link --report``: who was counted, why, and what to check."""
