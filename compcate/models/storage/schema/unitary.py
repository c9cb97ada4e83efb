"""The records of the unitary models, and of the front-door model."""

from compcate.models.storage.schema.kind import Kind, estimator, kind


def _model(home: str, **learned: str) -> Kind:
    shared = {"features": "features_", "support": "support_", "never_negative": "never_negative_"}
    return estimator(f"models.unitary.{home}", "composition quick", **shared, **learned)


KINDS = {
    "x-learner": _model(
        "econml_learners:XLearnerModel",
        outcomes="outcomes_",
        on_controls="on_controls_",
        on_treated="on_treated_",
        treated="treated_",
    ),
    "double-ml": _model("econml_learners:DoubleMLModel", first_stages="first_stages_", effects="effects_"),
    "causal-forest": _model("econml_learners:CausalForestModel", first_stage="first_stage_", moments="moments_"),
    "tnet": _model("networks:TNetModel", networks="networks_"),
    "s-network": _model("networks:NetworkModel", network="network_"),
    "s-forest": _model("random_forest:RandomForestModel", trees="trees_"),
    "planner-cost": _model("planner_cost:PlannerCostModel", rates="rates_"),
    "flat-features": kind("models.unitary.features:FlatFeatures", "flattening paired"),
    "flat-support": kind("models.unitary.support:FlatSupport", "classes always_filled deepest"),
    "first-stage": kind("models.unitary.first_stage:FirstStage", "outcomes arms"),
    "forest-chances": kind("models.unitary.first_stage:ForestChances", "features forests"),
    "flat-scaling": kind(
        "models.unitary.perceptron:FlatScaling", "typical centre factor log_link outcome_centre outcome_scale ceiling"
    ),
    "perceptron": kind("models.unitary.perceptron:Perceptron", "scaling weights"),
    "front-door": estimator(
        "models.front_door:FrontDoorModel",
        "composition reaches confounded_root learner quick",
        chance="chance_",
        parts="parts_",
        input_ranges="input_ranges_",
    ),
}
