"""Every constant that linking decides by. Times are in seconds, and lengths in box heights.

Those marked (tracker) were chosen on real trackers' output for PETS2009, TUD-Campus and
ETH-Sunnyday, and those marked (site) on the training people of Market-1501, PRID2011 and WARD.
"""

# Tracklets
PIECE = 2.0  # the longest tracklet of a track that is seen several times a second (tracker)
VIEW = 0.28  # crops closer in time than this show nothing new
OCCLUDED_IOU = 0.25  # with another box, from which a crop may show either person (tracker)
OCCLUDED_WEIGHT = 0.3  # of such a crop, against a clear one (tracker)
OCCLUDED_QUALITY = 0.5  # the share of its appearance's evidence that counts (tracker)
ODD_SHAPE = 0.55  # in the log of width over height, from the camera's usual (tracker)
SAME_PLACE = 0.7  # the share of a box that lies in another when the two may be duplicates
TRACK_GAP = 30.0  # a track id that is absent for longer has been reused
CHANGE, CHANGE_CROPS = 0.7, 3

# Appearance, in standard deviations of the likeness of impostors
SEPARATION = 3.0  # of one person's tracklets from impostors', until it is measured (site)
SEPARATION_RANGE = 2.5, 8.0
SELECTION = 1.1  # by which tracklets that were joined for being alike overstate that (site)
HUB_PEOPLE = 100  # with so many people, half of the hubness correction can be believed

# The tracker's opinion and motion, in log-odds (tracker)
UNBROKEN = 3.0  # that a track goes on as the same person, with nobody near
RESUMED = 3.0  # the same through an occlusion, less 1 for each second that it was lost
NEARBY = 2.0  # that a tracklet is one that ended just where it begins
REACH = 3.0  # the longest gap that motion is followed across
PLACE_ERROR, PLACE_DRIFT = 0.2, 0.3  # of a predicted place: at once, and for each second more
SIZE_ERROR = 0.15  # of the log of a box's height
MOMENTUM = 0.7  # the share of their velocity that people keep while unseen
JUMP, JUMP_SLOPE = 0.6, 15.0  # a share of a track's usual likeness, and the log-odds lost below it
UNSTEADY = 3.0
CHANGING = -1.5  # the most that a gradual change of look counts against carrying on

# Deciding
FALSE_ACCEPT = 0.1  # the default, at which a join needs even odds
RETURNING = 0.5  # the odds that someone has been seen before, until they are measured
RETURNING_RANGE = 0.15, 2.0
SURE = 5.0  # log-odds at which a join need not wait for rivals
IMPURITY = 0.08  # the share of a person's time that may be spent on two boxes, while joining
ADOPTING = -3
SQ = 0.8
SCRAP_IMPURITY = 0.1
SCRAP, SCRAP_SHARE = 5.0, 0.15  # less time in view than both this, and this share of the usual
FIXTURE, STILL = 30.0, 0.03  # what is in view so long, and strays less than this, is no person

# Clocks
SKEW = 1.0  # by which two cameras' clocks may differ unnoticed
LEAP = 120.0  # a longer jump of a clock may be a fault

# Live (tracker)
FIRST = 0.2
REFOUND = 1.5
NAMING = 0.15  # the least wait before a track that is in doubt, or new, is named
DOUBTING = 1.0  # the same for a new person who may be someone known
FOUNDING = 5.0  # for so long, a new person may still turn out to be someone known
CONFIDENT = 0.8  # the chance at which a match need not wait
LOYALTY = 1.0  # log-odds that another answer needs to replace one already given
CROSS = 0.5
UNSEEN = 0.005, 0.1
FLICKER = 0.4
PART = 4
EXPLORE = -0.5, -1.5
