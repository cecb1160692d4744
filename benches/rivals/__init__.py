"""The other solvers. The large ones are imported only by the process that runs them."""

from functools import partial

from . import cuts, fusions, highs, pgmax, toulbar2
from .rival import Rival

GCO = Rival("gco expansion", cuts.gco_moves)
GCO_SWAP = Rival("gco swap", partial(cuts.gco_moves, swap=True))
CUT = Rival("PyMaxflow cut", cuts.cut)
FASTMIN = Rival("PyMaxflow fastmin", cuts.fastmin)
MOVES = Rival("PyMaxflow expansion", cuts.clique_moves)
SEAM_MOVES = Rival("PyMaxflow expansion", fusions.seams)
JUMPS = Rival("PyMaxflow jumps", fusions.jumps)
ASSIGNMENT = Rival("SciPy", highs.assignment)
HIGHS_FACILITIES = Rival("HiGHS", highs.facilities)
HIGHS = Rival("HiGHS", highs.local_polytope)
HIGHS_COUNTS = Rival("HiGHS", highs.counts)
MAX_PRODUCT = Rival("PGMax max-product", pgmax.max_product)
SMOOTH_DUAL = Rival("PGMax smooth dual", pgmax.smooth_dual)
TOULBAR2 = Rival("toulbar2", toulbar2.search)
VAC = Rival("toulbar2 VAC", partial(toulbar2.search, vac=1))
ELIMINATION = Rival("toulbar2 elimination", toulbar2.elimination)

# Who can express what.
FACTORS = (MAX_PRODUCT, SMOOTH_DUAL, HIGHS)  # Any potential but `Cardinality`.
TABLES = (*FACTORS, TOULBAR2, VAC)  # toulbar2 needs the tuples of a clique listed in a file.
METRIC = (*TABLES, GCO, GCO_SWAP)
PN_POTTS = (*TABLES, MOVES)
POTTS = (*METRIC, MOVES)
