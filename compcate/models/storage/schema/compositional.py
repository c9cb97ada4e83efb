"""The records of the compositional model."""

from compcate.models.storage.schema.kind import Kind, estimator, kind


def _part(home: str, keys: str = "") -> Kind:
    return kind(f"models.compositional.{home}", keys)


KINDS = {
    "compositional": estimator(
        "models.compositional.model:CompositionalModel",
        "composition learner links context component_covariates component_outcomes quick",
        fitted="fitted_",
    ).without("set_aside_"),
    "fitted": _part(
        "inference.fitted:Fitted", "support stack members draws seed lowest run_factor misfit parts_interact parts_seen"
    ),
    "class-support": _part("support:ClassSupport", "features count low high always_filled"),
    "features": _part(
        "data.features:Features", "classes groups roles arms composition source typical sometimes_empty product context"
    ),
    "context": _part("data.context:Context", "columns bounds kind slopes by_class averaged used"),
    "scaling": _part("data.scaling:Scaling", "centre width middle gain low high levels skewed pools"),
    "stack": _part("stack:Stack", "mechanisms shares variance_factor noises offset stand_in borrowed"),
    "mechanism": _part("stack:Mechanism", "link learner spread"),
    "link": _part("links.link:Link", "anchor scale pools"),
    "plain-scale": _part("links.plain:Scale"),
    "log-scale": _part("links.log:Log", "shift bound factor"),
    "logit-scale": _part("links.logit:Logit"),
    "ceiling-scale": _part("links.ceiling:Ceiling", "covariates inputs otherwise shift"),
    "spline": _part("learners.spline.learner:Spline", "classes spread envelope name"),
    "class-spline": _part("learners.spline.evaluation:ClassSpline", "variables own_factors input_factor members"),
    "envelope": _part("learners.spline.envelope:Envelope", "path bounds"),
    "network": _part(
        "learners.network.learner:Network",
        "scaling path offset scale head log_bound covariate_margin input_margin weights",
    ),
    "boosting": _part("learners.boosting:Boosting", "path members offset scale start grouped"),
    "power-law": _part("learners.power_law:PowerLaw", "columns floors slopes levels knee bounds"),
    "regressors": _part("learners.regressors:Regressors", "path members columns name"),
    "means": _part("learners.means:Means", "of_classes of_groups"),
    "spread": _part("learners.spread:Spread", "scaling floor slopes bounds"),
    "continuous-noise": _part("noises.continuous:Noise"),
    "skewed-noise": _part("noises.skewed:Skewed", "quantiles"),
    "binary-noise": _part("noises.binary:Binary"),
    "count-noise": _part("noises.count:Count"),
}
