"""How often a site looks, stores and learns, and how much it holds. Times are in seconds.

The pace was chosen on real trackers' output for PETS2009, TUD-Campus and ETH-Sunnyday, and the
rest on those and on Market-1501's training people.
"""

from selfreid.identities.appearance import Appearance

# Looking
HURRIED = 0.125  # between the crops of a track that is pending
SETTLED, CROWDED, CROWD = 0.25, 0.5, 12  # between those of others, and with over so many in view
BURST = 3  # decisions that a camera may save up. On average they are as far apart as those crops
JUMP = 0.5  # box heights in one frame, past which a track is looked at at once
ADAPTING, ADAPTED = (1.0, 5.0), 3  # between the times that a camera's mean is shown so many crops
NEW_MEAN, UNFAMILIAR = 12, 0.2  # the shorter holds for its first so many, and past this mean mark
# Impostors under an unfitted model: somewhat more alike than VIPeR's and WARD's are.
UNTAUGHT = Appearance(0.0, (0.35, 0.43), (0.14, 0.14))

# Holding
RECENT = 6000  # tracklets that are revised one by one. Older ones are joined into their visits
OLDER = 12  # visits of a remembered person that are kept beside those
VISITS_EACH = 3  # and how many there is room for, for each of `max_people`
CROPS = 8192  # in the sample that the model learns from

# Storing, by the machine's clock
STORING, RETRYING, STORING_MEANS = 3.0, 5.0, 600.0

# Learning and revising
FIRST_CROPS, GROWTH = 60, 0.4  # new crops before it learns: at least, and as a share of the last
RELEARNING = 3600.0  # the least time between two lessons, once the sample is full
FIRST_TRACKLETS, REVISED_SHARE = 12, 0.2  # the same of new tracklets, before it revises
REVISING, REVISED_A_SECOND = 30.0, 50  # or after so long, and longer if there is much to revise
