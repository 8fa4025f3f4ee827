import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, f1_score

from spms.report.sections.classes import Confusions, cell_particles, commonest_mistake, prediction_counts


@pytest.fixture(scope="module")
def predictions(results):
    return results.select("*", "test_predictions", "AND model = 'forest'")


@pytest.mark.parametrize("merged", [0, 6])
def test_class_scores_equal_scikit_learns_with_and_without_categories(results, predictions, merged):
    categories = dict.fromkeys(sorted(set(predictions["label"]))[:merged], "merged")
    confusions = Confusions(prediction_counts(results), categories)
    table = confusions.wide_scores
    named = predictions.replace({"label": categories, "predicted": categories})
    seeds = [(run["label"], run["predicted"]) for _, run in named.groupby("seed")]
    labels = table["label"].tolist()

    expected = np.mean([f1_score(*run, labels=labels, average=None) for run in seeds], axis=0)
    assert table["forest"].to_numpy() == pytest.approx(expected)
    assert table["support"].tolist() == sorted(seeds[0][0].value_counts(), reverse=True)
    matrix = np.mean([confusion_matrix(*run, labels=labels) for run in seeds], axis=0)
    assert confusions.cells("forest")["particles"].to_numpy() == pytest.approx(matrix[matrix > 0])


def test_models_are_ordered_as_their_recorded_scores(results):
    recorded = results.scores.set_index("model")["macro_f1"].round(9)
    assert recorded[Confusions(prediction_counts(results), {}).models].is_monotonic_decreasing


def test_a_cell_opens_exactly_its_particles(results, predictions):
    true, predicted = commonest_mistake(Confusions(prediction_counts(results), {}).cells("forest"))
    wrong = predictions[predictions["label"] != predictions["predicted"]]
    inside = wrong[(wrong["label"] == true) & (wrong["predicted"] == predicted)]
    assert len(inside) == wrong.groupby(["label", "predicted"]).size().max()
    found = cell_particles(results, "forest", [true], [predicted])
    assert found.set_index("row")["seeds"].to_dict() == inside["row"].value_counts().to_dict()
