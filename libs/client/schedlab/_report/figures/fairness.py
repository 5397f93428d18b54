"""What mean completion time trades against finish-time fairness."""

from schedlab._report.figures.comparisons import front_panels, pareto_front, ring, scatter
from schedlab._report.figures.panels import Chart
from schedlab._report.figures.point_labels import label_points
from schedlab._report.figures.view import View
from schedlab_core.analysis.measures import FAIRNESS, MEAN_JCT


def trade_off(view: View) -> Chart | None:
    study = view.study
    if not study.weighs_fairness or len(study.contenders) < 2:
        return None
    fronts = {each: pareto_front(study, study.contenders, each, MEAN_JCT) for each in FAIRNESS}
    if not all(fronts.values()):
        return None
    cells, figure, made = front_panels(view, fronts.values(), 2.1)
    for axes, (fairness, front) in zip(made, fronts.items(), strict=True):
        points = scatter(view, axes, cells, fairness, MEAN_JCT)
        ring(axes, [points[cell] for cell in front if cell in points])
        label_points(axes, {study.label(c): points[c] for c in [*front, *points] if c in points})
    caption = (
        "Finish-time fairness is a task's completion time over what an equal share of the cluster "
        "would have given it. Lower is better on both axes. A ring marks each that no other beats "
        f"on both, going by their means. {view.marks()}"
    )
    caption += " One that did less work has no ring." * any(
        study.work.tier(cell, MEAN_JCT) for cell in cells
    )
    return Chart("Completion time against fairness", caption + view.scope(len(cells)), figure)
