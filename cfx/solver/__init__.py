"""Exact searches on a model's form. They return values and change nothing.

Start at `prove` in `generators/proofs.py`, which calls `solver/solving.py`. Files with no folder
are in `cfx/solver/`. With `NUMBA_DISABLE_JIT=1`, a debugger can step through all of it.

1. **The form** (`blackbox/forms/`) is the model in your own features: a sum of trees and one other
   *part*, and then a link such as the logistic function. There, `origins.py` reads what each step
   of the pipeline does to each column, and `tracing.py` finds where each threshold falls in your
   units. 900 trial rows then try to refute the reading. They prove nothing.
2. **The question** (`question.py`, made by `asking.py`). The target becomes *margins*
   (`margins.py`): sums over the form that must each be at least 0. A probability among three or
   more classes adds one condition on them together. A model's arithmetic rounds, so margins are
   lenient when they must lose no answer, and strict when they must vouch for a range. A forest's
   tied vote is exact, and counted so.
3. **A box** (`blackbox/forms/boxes.py`, `sides.py`) has a *side* for each of some features. A side
   is a mask of what the feature may do (stay, go down, go up, or take certain levels) and, for a
   number, an interval. In the search of a set of features, none may stay. Once each number has
   chosen its way, the box's cheapest row takes the end of each interval that is nearest to the
   query.
4. **Its bounds** (`bounds.py`). A margin can be no higher than the sum of each tree's best leaf in
   the box (`leaves.py`) and the part's own bound. Rules and formulas are run on the intervals
   (`rules.py`).
5. **Branch and bound** (`boxes.py`). A box is dropped if its cheapest row is no closer than the
   best answer so far, if its margins cannot reach 0, if all its rows break a rule, or if buying the
   margin from a linear model's slopes at the best rates (`prices.py`) costs too much. If its
   cheapest row is an answer, the box is done; that row is kept unless one of its changes is
   needless. Otherwise the box is split (`splits.py`): where the trees' best leaves are most
   blocked, or else where the part bends most, along its best slope, or in the widest side.
6. **Sets of features** (`sets.py`). A bar of merit is lowered step by step, so close answers come
   first. At each step, sets grow depth first, by the feature that could gain most. Few leaves can
   be reached above a high bar, and those rule out most sets with no box searched. A distance that
   does not count changes rules out no set, so there one box holds all features, and each may stay
   (`omitting.py`).
7. **A long search** starts from Frontier's answers. If there are none, one box over all features,
   each of which may stay, shows whether there is any answer. The same box gives the nearest miss.
8. **Ranges** (`ranges.py`) use the same bounds with each tree's *worst* leaf. A box that cannot be
   shown to hold is split, and in the end cut off.

For example, take one tree that approves `pay > 20 and age > 17`, and the query (10, 10). No
approving leaf can be reached with one change, so only the set {pay, age} is searched. In its first
box both numbers must move, either way. That box is split by direction, and then at pay 21 and at
age 18. The cheapest row of the box that is left is (21, 18), which is an answer. No other box can
reach the approving leaf.

The part is a network (`blackbox/forms/network.py`): one effect for each feature, and any dense
layers on top. Within a box, each ReLU lies between two lines. Substituting those backwards, as
CROWN does (Zhang et al., 2018), gives a linear bound that tightens as the box shrinks. A product of
two factors is a difference of squares, and an EBM's pair is a tree. A calibration is a rising
curve, which turns a probability into a bound on the raw score (`curves.py`).

A new kind of model needs a reader, listed in `blackbox/forms/readers.py`; `glm.py` is an example.
One that is neither trees nor a network needs a `Part` too (`part.py`), which scores a row and
bounds a box.

`tests/trials.py` judges all three claims by the model's own `predict` on every allowed row, over
random models, pipelines and constraints. `python tests/trials.py 100 609` runs about 10,000 such
trials. `tests/deployed/` does the same for each kind in the table. It needs the extra
`test-deployed`, and `pytest -m slow tests/deployed`.
"""
