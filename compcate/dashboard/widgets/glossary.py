"""Jargon in plain words, for tooltips: `help=GLOSSARY["overlap"]`."""

GLOSSARY = {
    "unit": "One whole thing that can be treated, such as a product's assembly line or a query. It is a tree of parts.",
    "component": "One part of a unit: a node of its tree. Its outcome flows to the node that it feeds, up to the root.",
    "class": "A kind of component, such as a sort or a joining station. What is learned of a class serves every unit.",
    "arm": "One of the conditions compared: the control, or a treatment.",
    "effect": "The outcome with treatment minus the outcome without it, in the outcome's own unit.",
    "best arm": "The chance that no other arm is better for this unit, costs included, as far as the data can tell.",
    "gap_closed": "How far choosing an arm for each unit gets from the best single arm (0%) to perfect choices (100%).",
    "own effect": "The effect on a part's own outcome. In a hierarchy that includes what its inputs pass on, and "
    "leaves out what the parts above make of it.",
    "true effect": "Known here because both arms were simulated or measured. No model sees it.",
    "covariate": "Something known about a component before treatment, such as the size of its input.",
    "interval": "The range that should hold the true effect for nine units in ten.",
    "hierarchical": "Each component's outcome feeds the next, and the root's outcome is the unit's.",
    "additive": "The unit's outcome is the sum of its components' outcomes.",
    "compositional": "Learns a small model for each class, and joins them in the shape of each unit's tree.",
    "unitary": "Flattens each unit into one row of numbers, and learns from whole units alone.",
    "domain": "The system that is studied: its units, its treatment and its outcome.",
    "bias strength": (
        "How strongly a unit's chance of treatment depends on the unit. At 0 a coin decides, as in an experiment. "
        "At 10 some units are nearly always treated and others nearly never, which confounds a naive comparison."
    ),
    "bias source": "What the chance of treatment follows: the depth of the unit's tree, or a covariate.",
    "training depth": "Models learn only from trees with at most this many levels.",
    "test units": "Models are judged on units that they never saw: like the training units, or the domain's deepest.",
    "seed": "Decides every random draw. The same settings and seed give the same numbers.",
    "overlap": "Whether both arms hold similar cases. Where one arm has none, an estimate rests on extrapolation.",
    "propensity": "The chance of being treated, estimated from what is known before treatment.",
    "confounding": "Something influences both who is treated and the outcome, so the arms differ even with no effect.",
    "held out": "Predicted by a model that was fitted without that unit, so that memorising earns nothing.",
    "doubly robust": "Combines a model of the outcome with each unit's chance of treatment, and stays right on average "
    "if either of the two is.",
    "placebo": "A made-up treatment that changes nothing. Any effect that a model finds for it is its own error.",
    "r2": "The share of the variation in true effects that a model explains. 1 is perfect; 0 is no better than one "
    "average for all units; below 0 is worse than that.",
    "pehe": "Precision in estimating heterogeneous effects: the mean squared error of units' effects.",
    "root_pehe": "The typical error of one unit's effect (root mean square), in the outcome's unit. Lower is better.",
    "ate_error": "How far the average estimated effect is from the average true effect. Lower is better.",
    "coverage": "The share of units whose 90% interval holds the true effect. Near 90% is right.",
    "fit time": "Seconds of one processor core that the fit took on this server.",
    "data access": "Whether a model sees each component's own covariates and outcome, or only the unit's.",
    "contribution": "A part's share of the unit's effect. In a hierarchy, the Shapley value: what treating the part "
    "adds at the root, averaged over all orders in which the parts could be treated.",
    "counterfactual": "What one measured run would have been, had something been different and its luck the same.",
    "do": "P(Y | do(X)) is how Y would be distributed if X were set from outside. P(Y | X) is how it is seen to be.",
    "latent": "A variable that is in the diagram but was not recorded, such as a hidden common cause.",
    "identifiable": "Unlimited samples would settle the answer, given the diagram. Otherwise no method can give it.",
    "estimand": "The answer as a formula in probabilities that can be observed.",
    "front door": "Measuring an effect in two steps, through a mediator that the hidden cause does not touch.",
    "k_hyp": "The number of states that EM4CI assumes for each latent. The true number is never known in practice.",
    "restarts": "EM climbs from a random start and can stall on a low peak, so it is run several times.",
    "mad": "Mean absolute deviation: how far the answer's probabilities are from the true ones. Lower is better.",
    "baselines": "Naive is P(Y | X), which ignores confounding. Plug-in puts observed frequencies into the estimand. "
    "WERM weights the samples to undo confounding, then fits a boosted regression.",
}
