"""The real QGIS desktop, on a virtual screen. Screenshots are left in the test's folder."""

import pytest
from desktop import in_the_desktop

pytestmark = pytest.mark.slow

LOADED = {"provider": True, "actions": 1, "menus": 1, "modules": True}


@pytest.fixture(scope="module")
def seen(installed, tmp_path_factory):
    return in_the_desktop(installed, tmp_path_factory.mktemp("desktop"), "desktop_driver.py")


def test_the_menu_opens_the_example_styled(seen):
    assert seen["example"] == dict.fromkeys(
        ["meuse_samples", "meuse_blocks", "What drives the first mixture"], "RuleRenderer"
    )


def test_the_main_example_shows_mixtures_under_their_monitors(seen):
    assert list(seen["air"]) == ["epa_monitors", "Unreliable cells", "Mixtures"]
    assert "What predicts iron in each region" in seen["air layers"]


def test_one_dialog_turns_a_table_into_a_map_under_its_samples(seen):
    zinc, cadmium, particles = seen["maps"]
    assert zinc == ["meuse", "zinc: contours", "zinc: unreliable areas", "zinc: map"]
    assert (cadmium[-1], particles[-1]) == ("Cd: map", "PM25: map")
    assert {"zinc: page", "zinc: report"} <= set(seen["chain"]["reports"])


def test_every_dialog_opens(seen):
    assert len(seen["dialogs"]) == 26


def test_a_run_from_the_dialog_puts_a_styled_layer_on_the_canvas(seen):
    assert seen["canvas"][seen["run"]["name"]] == "RuleRenderer"
    assert seen["run"]["name"] == "zinc: validated samples"
    assert seen["run"]["alias"] == "pred_cv: Held-out prediction"
    assert seen["run"]["sill"] < 10
    assert len(seen["run"]["known_noise"]) == 155


def test_a_fit_a_prediction_a_map_and_a_page_follow_with_no_path_typed(seen):
    chain, name = seen["chain"], "Metals, Cadmium"
    assert chain["predictpoints"]["input"] == "meuse_cells"
    assert chain["predictpoints"]["layers"] == [[f"{name}: predictions", True]]
    assert "Standard error of Cadmium (pc2)" in chain["predictpoints"]["styles"]
    assert [title for title, _ in chain["predictraster"]["layers"]] == [
        f"{name}: unreliable areas",
        f"{name}: predicted raster",
    ]
    assert chain["regionalimportance"]["layers"] == [
        ["Metals (pc1): dominant feature", True],
        ["Metals (pc1): what stands out", False],
        ["Metals (pc1): importance by feature", False],
    ]
    assert chain["reports"][-2:] == [f"{name}: report", "Metals (pc1): report"]
    assert chain["layouts"] == ["Metals (pc1): dominant feature"]


def test_a_project_keeps_its_models(seen):
    assert seen["chain"]["reopened"]["layers"] == [["Metals, Cadmium: contributions", True]]
    assert seen["chain"]["menu"][0] == "1. Metals, Cadmium (offered)"


def test_the_decision_tools_open_with_the_model_and_load_their_layers(seen):
    names = [[name for name, _ in step["layers"]] for step in seen["chain"]["decisions"]]
    assert names == [
        ["zinc: unreliable areas", "zinc: simulated maps"],
        ["Metals, Cadmium: area means"],
        ["zinc: attributable cases", "zinc: exposure by group"],
        ["zinc: next samples"],
    ]


def test_batch_mode_runs_each_row(seen):
    assert seen["batch"] == ["zinc", "lead"]


def test_unloading_leaves_nothing_behind(seen):
    assert seen["loaded"] == seen["reloaded"] == LOADED
    assert not any(seen["unloaded"].values())
