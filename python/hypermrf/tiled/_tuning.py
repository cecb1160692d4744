"""The constants of a tiled solve's rounds."""

# The layers on each side of a face in which its first multipliers are found, and the most
# iterations there. What faces add to the gap is inverse to the side of a tile, so the band is the
# first whose key the tolerance times that side reaches. On a random Potts volume with a face every
# 64 nodes, the first three gave gaps of 85, 48 and 34, and took 6%, 9% and 23% of the tiles' time.
BANDS = {0.3: (1, 1), 0.03: (2, 1), 0.01: (3, 2), 0.0: (4, 4)}
# Below this tolerance, multipliers are added to the costs in double precision.
SINGLE_PRECISION = 1e-5
# The layers on each side of a disputed face whose labels are solved for again, and the iterations.
# More would let the engine start a search, which on a thin box can take as long as a whole tile.
SEAM_DEPTH, SEAM_ITERATIONS = 2, 4
# While faces add over this share of the energy above the floor, tiles disagree about whole regions.
# Every few rounds the seams are then deep enough to move those.
FAR_GAP, DEEP_EVERY, DEEP_SEAM_DEPTH = 0.02, 4, 64
# No step falls below this share of the faces' gap for each disputed node. Otherwise a face that
# flips as a whole halves all of its steps long before its multipliers are in place.
LEAST_STEP = 0.15

# The tiles' own part of the tolerance in the first round, which should be the last, and the
# least later on, when the faces take the rest.
FIRST_TOLERANCE, LATER_TOLERANCE = 0.8, 0.25
# While faces disagree, tiles are solved only to this share of the gap that the faces add.
INEXACTNESS = 0.02
# Under a time limit the engine never gives up, so the first round needs a tolerance.
TIMED_TOLERANCE = 1e-3
# The share of the time left that each stage may take. Later rounds get the rest.
TIME_SHARES = {"bands": 0.15, "tiles": 0.6, "seams": 0.3}

# Progress has died when doubling the rounds leaves this share of the gap: the first figure while
# the gap is over `WIDE_GAP` of the energy above the floor, and the second after that.
STALLED, WIDE_GAP = (0.9, 0.5), 0.01
# Multipliers need some rounds to grow, and more to reach a first feasible labelling. A wide gap
# also gets some for each tile that they may have to cross.
LEAST_ROUNDS, LEAST_INFEASIBLE_ROUNDS, ROUNDS_PER_TILE = 16, 48, 4
# Progress has also died when this share of the gap lies within tiles that the engine has given up.
WITHIN_TILES = 0.5
# Optimal tiles prove the whole if the faces add no more than this share of the energy above the
# floor to their own rounding.
ROUNDING = 1e-11
