"""A whole site in one file: linking as frames arrive, learning meanwhile, and the answers.

    frames -> pacing -> linker -> recorder -> log -> keeper -> file -> answers
                 `-> sample ----------------> study (in another process) -> revising -> recall

The log is the truth about who was where. The linker's memory is made again from it after every
restart, revision and correction.
"""

from typing import TYPE_CHECKING

from selfreid.lazy import on_first_use

if TYPE_CHECKING:
    from selfreid.site.answers import Answers, Count, Match, Visit
    from selfreid.site.live import Site
    from selfreid.site.service import SiteWarning

__all__ = ["Answers", "Count", "Match", "Site", "SiteWarning", "Visit"]

if not TYPE_CHECKING:
    __getattr__ = on_first_use(
        __name__,
        Answers="site.answers",
        Count="site.answers",
        Match="site.answers",
        Site="site.live",
        SiteWarning="site.service",
        Visit="site.answers",
    )
