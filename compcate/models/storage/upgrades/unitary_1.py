"""From format 1: the unitary models."""

from compcate.models.storage.record import Upgrade, renamed

UPGRADES: dict[str, Upgrade] = {
    "XLearnerModel": renamed("x-learner", propensity="treated"),
    "DoubleMLModel": renamed("double-ml", effect="effects"),
    "CausalForestModel": renamed("causal-forest"),
    "TNetModel": renamed("tnet"),
    "NetworkModel": renamed("s-network"),
    "RandomForestModel": renamed("s-forest"),
    "PlannerCostModel": renamed("planner-cost"),
    "FlatFeatures": renamed("flat-features"),
    "FlatSupport": renamed("flat-support"),
    "FlatScaling": renamed("flat-scaling"),
    "Perceptron": renamed("perceptron"),
}
