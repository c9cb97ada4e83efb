"""The records of the compositional model."""

from compcate.models.storage.schema.kind import estimator, kind

KINDS = {
    "compositional": estimator(
        "models.compositional.model:CompositionalModel",
        "composition learner component_covariates component_outcomes quick",
        fitted="fitted_",
    ),
    "boosting": kind("models.compositional.learners.boosting:Boosting", "path noise members offset scale start shift"),
    "bottleneck": kind("models.compositional.bottleneck:Bottleneck", "ceilings scaling weights"),
    "ceilings": kind("models.compositional.links.ceiling:Ceilings", "covariates inputs otherwise shift"),
    "envelope": kind("models.compositional.learners.spline.envelope:Envelope", "path bounds"),
    "fitted": kind("models.compositional.fitted:Fitted", "support stack members draws seed lowest run_factor shared"),
    "logged": kind("models.compositional.links.log:Logged", "inner shift ceiling factor"),
    "network": kind(
        "models.compositional.learners.network.learner:Network",
        "scaling path offset scale log_link input_margin weights",
    ),
    "noise": kind("models.compositional.learners.spread:Noise", "scaling floor slopes bounds"),
    "power-law": kind("models.compositional.learners.power_law:PowerLaw", "columns floors slopes levels bounds"),
    "regressors": kind("models.compositional.learners.regressors:Regressors", "path noise members columns"),
    "features": kind("models.compositional.data.rows:Features", "classes hierarchical source typical sometimes_empty"),
    "scaling": kind("models.compositional.data.scaling:Scaling", "centre width middle gain low high levels skewed"),
    "class-spline": kind(
        "models.compositional.learners.spline.learner:ClassSpline", "variables own_factors input_factor members"
    ),
    "spline": kind("models.compositional.learners.spline.learner:Spline", "classes noise envelope"),
    "stack": kind("models.compositional.stack:Stack", "learners shares variance_factor"),
    "class-support": kind("models.compositional.support:ClassSupport", "features count low high always_filled"),
}
