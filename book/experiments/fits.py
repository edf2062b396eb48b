"""The paper's estimator with one thing changed. A `Trial` names these as "module:name"."""

from functools import partial

from tactex.contact.violation import Weights
from tactex.estimation.paper import AUTHORS_SCHEDULE, FitSettings, PaperEstimator
from tactex.likelihood import Likelihood


def _changed(**settings):
    return partial(PaperEstimator, settings=FitSettings(**settings))


without_velocity = _changed(weights=Weights(velocity=0.0))
without_position = _changed(weights=Weights(position=0.0))
without_complementarity = _changed(weights=Weights(complementarity=0.0))
without_dissipation = _changed(weights=Weights(dissipation=0.0))
without_inelasticity = _changed(weights=Weights(inelasticity=0.0))
without_penetration = _changed(weights=Weights(penetration=0.0))
without_resting = _changed(weights=Weights(resting=0.0))

warm_start_only = _changed(starts=("warm",))
simulated_start_only = _changed(starts=("simulated",))

# The authors' constants: at their late commits, and at the two that probably made their figures.
late_constants = _changed(schedule=AUTHORS_SCHEDULE)
cuboid_figure_constants = _changed(
    weights=Weights(velocity=3000.0, position=2000.0, dissipation=100.0),
    schedule=AUTHORS_SCHEDULE._replace(
        shape_rate=4e-4, position_rate=2e-3, turn_rate=2e-3, velocity_rate=2e-3
    ),
)
polytope_figure_constants = _changed(
    weights=Weights(velocity=4000.0, position=4000.0, dissipation=300.0),
    schedule=AUTHORS_SCHEDULE._replace(shape_rate=1e-3),
)

# A scene that states any noise would otherwise also switch to the hardware's constants.
simulation_likelihood = _changed(likelihood=Likelihood())
