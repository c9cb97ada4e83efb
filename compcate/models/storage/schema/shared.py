"""The records that models of any family hold."""

from compcate.models.storage.schema.kind import kind

KINDS = {
    "about": kind("models.storage.about:About", "outcome unit columns ignore better"),
    "encoding": kind("units.covariates.encoding:Encoding", "numeric levels dates scores"),
    "dates": kind("units.covariates.encoding:Dates", "order first last"),
    "level-scores": kind("units.covariates.level_scores:LevelScores", "levels names values"),
    "coverage": kind("models.coverage:Coverage", "encoding classes counts_inputs low high always_filled"),
    "flattening": kind("units.flatten:Flattening", "encoding classes whole means counts"),
    "propensity": kind("models.propensity.whole_units:Propensity", "flattening", chances="model"),
    "arm-chances": kind("models.propensity.chance:ArmChances", "arms exclusive"),
    "chance": kind("models.propensity.chance:Chance", "level slopes bounds boosters"),
    "trees": kind("models.tree_arrays:TreeArrays", "n_features roots children feature threshold nan_left value"),
    "scikit-learn": kind("models.storage.regressors:FrozenRegressor", "content", version="sklearn_version"),
}
