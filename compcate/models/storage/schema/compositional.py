"""The records of the compositional model."""

from compcate.models.storage.schema.kind import estimator, kind

KINDS = {
    "compositional": estimator(
        "models.compositional.model:CompositionalModel",
        "composition learner component_covariates component_outcomes quick",
        fitted="fitted_",
    ),
    "boosting": kind("models.compositional.boosting:Boosting", "path noise members offset scale start shift"),
    "bottleneck": kind("models.compositional.bottleneck:Bottleneck", "ceilings scaling weights"),
    "ceilings": kind("models.compositional.ceilings:Ceilings", "covariates inputs otherwise shift"),
    "envelope": kind("models.compositional.envelope:Envelope", "path bounds"),
    "fitted": kind("models.compositional.fitted:Fitted", "support stack members draws seed lowest run_factor shared"),
    "logged": kind("models.compositional.logged:Logged", "inner shift ceiling factor"),
    "network": kind("models.compositional.network:Network", "scaling path offset scale log_link input_margin weights"),
    "noise": kind("models.compositional.noise:Noise", "scaling floor slopes bounds"),
    "power-law": kind("models.compositional.power_law:PowerLaw", "columns floors slopes levels bounds"),
    "regressors": kind("models.compositional.regressors:Regressors", "path noise members columns"),
    "features": kind("models.compositional.rows:Features", "classes hierarchical source typical sometimes_empty"),
    "scaling": kind("models.compositional.scaling:Scaling", "centre width middle gain low high levels skewed"),
    "class-spline": kind("models.compositional.spline:ClassSpline", "variables own_factors input_factor members"),
    "spline": kind("models.compositional.spline:Spline", "classes noise envelope"),
    "stack": kind("models.compositional.stack:Stack", "learners shares variance_factor"),
    "class-support": kind("models.compositional.support:ClassSupport", "features count low high always_filled"),
}
