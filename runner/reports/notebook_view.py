"""The few lines of HTML by which a notebook shows a run."""

import jinja2

from runner.reports import answer
from runner.reports.evidence import RunEvidence

_MOST_FEATURES = 5


def notebook_view(name: str, phase: str, evidence: RunEvidence | None) -> str:
    """Return what the run has shown, its key figures and its main inputs. Before round 0 there is no `evidence`."""
    environment = jinja2.Environment(loader=jinja2.PackageLoader("runner.reports"), autoescape=True, trim_blocks=True)
    template = environment.get_template("notebook.html")
    if evidence is None:
        return template.render(name=name, phase=phase, conclusion="It has no baseline yet.", figures=[], features=[])
    return template.render(
        name=name,
        phase=phase,
        conclusion=answer.conclusion(evidence),
        figures=[figure.as_row() for figure in answer.key_figures(evidence)],
        features=evidence.features()[:_MOST_FEATURES],
    )
