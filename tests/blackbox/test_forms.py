"""A model's form gives the model's own outputs, or the model is declared unreadable."""

import numpy as np
import pytest
from readable import MODELS, fitted, table
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import cfx
from cfx.explainer import setup_of
from cfx.table.distance import differs


@pytest.mark.parametrize("name", MODELS)
def test_a_form_scores_any_row_as_the_model_does(name):
    model, X = fitted(name, seed=1)
    setup = setup_of(cfx.Explainer(model, X, generator="nearest"))
    assert setup.training().unreadable == ""
    batch = setup.pose(X.head(20), (1e9, None) if setup.box.regression else setup.box.classes[0])
    rng, owners = np.random.default_rng(0), np.repeat(np.arange(20), 50)
    rows, form = batch.decoder.matrix[owners], setup.training().form()
    for j, feature in enumerate(batch.training.schema.features):
        places = (feature.kind == "numeric") * (1 if form.grains[j] else 2)
        values = rng.uniform(feature.low, feature.high, len(rows)).round(places)
        rows[:, j] = np.where(rng.random(len(rows)) < 0.5, values, rows[:, j])
    changed = differs(rows, batch.decoder.matrix[owners])
    assert form.covers(rows, changed)
    ours = form.outputs(batch.inputs_of(form), rows, changed, owners)
    theirs = setup.box.ask(batch.decoder.decode(rows, owners))
    assert ours.predictions == pytest.approx(theirs.predictions, abs=1e-4)
    assert ours.scores == pytest.approx(theirs.scores, abs=1e-5)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (SVC(), "SVC is not a kind of model that cfx reads"),
        (make_pipeline(PCA(), LogisticRegression()), "PCA gets pay and years"),
    ],
)
def test_an_unreadable_model_is_refused_with_the_reason(model, reason):
    X = table(0)[["pay", "years"]]
    with pytest.raises(cfx.CfxError, match=reason):
        cfx.Explainer(model.fit(X, X["pay"] > 2), X, generator="exact")
