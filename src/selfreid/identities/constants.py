"""The constants that linking decides by. Times are in seconds, and lengths in box heights.

Groups marked (tracker) were chosen on real trackers' output for PETS2009, TUD-Campus and
ETH-Sunnyday, and those marked (site) on Market-1501's training people, PRID2011 and WARD.
"""

# Tracklets (tracker)
PIECE = 2.0  # the longest tracklet of a track that is seen several times a second
VIEW = 0.28  # crops closer in time than this show nothing new
TRACK_GAP = 30.0  # a track id that is absent for longer has been reused
OCCLUDED_IOU = 0.25  # with another box, from which a crop may show either person
OCCLUDED_SHARE = 2 * OCCLUDED_IOU / (1 + OCCLUDED_IOU)  # the same, of one of two boxes of a size
ODD_SHAPE = 0.55  # a log of width over height so far from the camera's usual counts as occluded
OCCLUDED_WEIGHT = 0.3  # of such a crop, against a clear one
OCCLUDED_QUALITY = 0.5  # the share of its appearance's evidence that counts
SAME_PLACE = 0.7  # the share of a box that lies in another when the two may be duplicates
CHANGE, CHANGE_CROPS = (
    0.6,
    3,
)  # a track is cut under this `steadiness`, over so many crops each side

# Appearance, in standard deviations of the likeness of impostors (site)
SEPARATION, SEPARATION_RANGE = 3.0, (2.5, 8.0)  # of one person's tracklets: assumed, and believed
SELECTION = 1.1  # by which tracklets that were joined for being alike overstate that
HELD_SELECTION = 0.4  # the same, under a metric that never saw them
NO_RETURNS = 0.5  # more that is asked of a return to one camera, if none was ever seen
HUB_PEOPLE = 60  # with so many people, self-training makes half of the hubness correction
MODEL_HUB_PEOPLE = 25  # the same for a model's own
UNSEEN = 0.005, 0.1  # for `Fisher.solve` in self-training: among few people, and among many

# The tracker's opinion and motion, in log-odds (tracker)
UNBROKEN = 3.0  # that a track goes on as the same person, with nobody near
RESUMED = 3.0  # the same through an occlusion, less 1 for each second that it was lost
NEARBY = 2.0  # that a tracklet is one that ended just where it begins
REACH = 4.0  # the longest gap that motion is followed across
PLACE_ERROR, PLACE_DRIFT = 0.2, 0.3  # of a predicted place: at once, and for each second more
SIZE_ERROR = 0.15  # of the log of a box's height
MOMENTUM = 0.7  # the share of their velocity that people keep while unseen
JUMP, JUMP_SLOPE = 0.6, 15.0  # a `steadiness`, and the log-odds lost for each unit under it
UNSTEADY = 3.0  # times its usual change, by which a look that varies much must change to be another
CHANGING = -1.5  # the most that a gradual change of look counts against carrying on
CROSSING = 2.0  # two who were seen apart for longer do not carry on from each other

# Joining (site, and tracker)
FALSE_ACCEPT = 0.2  # the default, at which a join needs even odds
RETURNING, RETURNING_RANGE = 0.5, (0.15, 2.0)  # the odds that someone has been seen before
MISSED = 1.4  # log-odds by which guessed people understate the priors of a large site
MOST_VISITS = 2  # of a person, by which a finished model's prior is raised
SURE = 5.0  # log-odds at which a join need not wait for rivals
EXPLORING = -0.5  # log-odds at which self-training tries a join
ADOPTING = -3.0  # log-odds at which a scrap joins a person
IMPURITY = 0.05  # the share of a person's time that may be spent on two boxes, while joining

# Counting (tracker)
SCRAP, SCRAP_SHARE = (
    10.0,
    0.15,
)  # a scrap is in view for less than this, and this share of the usual
WALK = 3.0  # whoever walks so far in one track is a person
USUAL_QUANTILE = 0.8  # of people's times in view, many of which are scraps'
FLICKER = 0.4  # a shorter track is not time in view
FIXTURE, STILL = 30.0, 0.03  # what is in view so long, and strays less than this, is no person

# Live (tracker)
CROWD = 3  # counted with the people remembered, or the first few would be joined too freely
WARY = 0.18  # taken off a track's `steadiness`, since a missed jump cannot be mended later
NAMING = 0.15  # the least wait before a track that is in doubt, or new, is named
DOUBTING = 1.0  # the same for a new person who may be someone known
REFOUNDING = 1.5  # and for one whose track was someone else's
FOUNDING = 5.0  # for so long, a new person may still turn out to be someone known
CONFIDENT = 0.8  # the chance at which a match need not wait
LOYALTY = 1.0  # log-odds that another answer needs to replace one already given

# Clocks
SKEW = 1.0  # by which two cameras' clocks may differ unnoticed
LEAP = 120.0  # a longer jump of a clock may be a fault
